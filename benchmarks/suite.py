"""Accuracy and speed of Lotcast beside its peers, on any folder of tables with a tables.json.

One system runs at a time. Each result is a file, so the same command resumes where it stopped.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from summary import summarise
from timing import folder_bytes, prediction_speed

HERE = Path(__file__).parent
SYSTEMS = "autogluon:120,flaml:30,catboost,lotcast:30,lotcast:120"
PROBABILITY_FLOOR = 1e-7


def split(table, seed):
    is_test = np.random.RandomState(seed).rand(len(table)) < 1 / 3
    return table[~is_test].reset_index(drop=True), table[is_test].reset_index(drop=True)


def loss_on_test(predicted, truth, task):
    if task == "regression":
        return float(np.sqrt(np.mean((predicted["prediction"].to_numpy() - truth) ** 2)))
    # A class that training never saw has no column, and so the floor.
    position = predicted.columns.get_indexer([f"p_{label}" for label in truth])
    values = predicted.to_numpy()[np.arange(len(truth)), position]
    chance = np.where(position >= 0, values, 0).astype(float)
    return float(-np.log(np.clip(chance, PROBABILITY_FLOOR, 1)).mean())


def lotcast_command(*arguments):
    command = [sys.executable, "-m", "lotcast", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def warm_workspace():
    """The first training creates the databases and compiles the scorer."""
    if not Path(os.environ["LOTCAST_HOME"]).exists():
        lotcast_command("demo")


def run_lotcast(folder, job):
    import lotcast

    task = "regression" if job["task"] == "regression" else "classification"
    started = time.perf_counter()
    trained = lotcast_command(
        *("train", folder / "train.parquet", "--target", job["target"], "--task", task),
        *("--name", f"bench-{time.time_ns()}", "--split", "random", "--budget", job["budget"]),
    )
    seconds = time.perf_counter() - started
    version = f"{trained['name']}/{trained['version']}"
    lotcast_command(
        "predict", version, folder / "test.parquet", "-o", folder / "predictions.parquet"
    )
    model = lotcast.load(version)
    predict = model.predict if task == "regression" else model.predict_proba
    _, speed = prediction_speed(predict, pd.read_parquet(folder / "test.parquet"))
    model.save(folder / "model")
    return {
        "seconds": seconds,
        "model_bytes": folder_bytes(folder / "model"),
        "reported_score": trained["score"],
        **{key: trained[key] for key in ("timings", "trials", "leaderboard")},
        **speed,
    }


def run_peer(folder, job, python):
    (folder / "job.json").write_text(json.dumps(job))
    if python is None:
        raise SystemExit("Give --peers-python: a Python with benchmarks/peers.txt installed.")
    subprocess.run(
        [Path(python).absolute(), HERE / "peers.py", folder],
        check=True,
        stdout=sys.stderr,
        cwd=folder,
    )
    return json.loads((folder / "measured.json").read_text())


def measure(entry, system, options):
    name, _, budget = system.partition(":")
    job = {"system": name, "budget": int(budget or 0), **entry}
    train, test = split(pd.read_parquet(options.tables / f"{entry['name']}.parquet"), options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train.to_parquet(folder / "train.parquet")
        test.drop(columns=entry["target"]).to_parquet(folder / "test.parquet")
        if name == "lotcast":
            measured = run_lotcast(folder, job)
        else:
            measured = run_peer(folder, job, options.peers_python)
        predicted = pd.read_parquet(folder / "predictions.parquet")
    loss = loss_on_test(predicted, test[entry["target"]].to_numpy(), entry["task"])
    return {"table": entry["name"], "system": system, "loss": loss, **measured}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="folder with tables.json and NAME.parquet files")
    parser.add_argument("--out", type=Path, default=HERE / "results" / "suite")
    parser.add_argument("--systems", default=SYSTEMS, help="NAME or NAME:SECONDS, comma-separated")
    parser.add_argument("--only", help="table names, comma-separated")
    parser.add_argument("--seed", type=int, default=0, help="seed of the train and test split")
    parser.add_argument("--peers-python", help="Python of an environment with peers.txt installed")
    options = parser.parse_args()

    entries = json.loads((options.tables / "tables.json").read_text())
    entries = [e for e in entries if not options.only or e["name"] in options.only.split(",")]
    results = options.out.resolve() / f"seed-{options.seed}"
    results.mkdir(parents=True, exist_ok=True)
    os.environ["LOTCAST_HOME"] = str(options.out.resolve() / "workspace")
    warm_workspace()
    for system in options.systems.split(","):
        for entry in entries:
            path = results / f"{entry['name']}.{system.replace(':', '-')}.json"
            if not path.exists():
                path.write_text(json.dumps(measure(entry, system, options)))
                print(f"Measured {path.stem}.", file=sys.stderr)
    print(summarise(results, options.systems.split(",")))


if __name__ == "__main__":
    main()
