"""Lotcast, the study's script and AutoGluon on ten million simulated rows, CSV to CSV.

Run `python benchmarks/large.py FOLDER --peers-python PYTHON`. FOLDER takes 3 GB of tables.
Parts that are already in the results file are skipped, unless --again names them.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import large_table
import numpy as np
import psutil
import pyarrow.csv
import yaml

HERE = Path(__file__).parent
TRAIN_ROWS, TEST_ROWS = 10_000_000, 10_915_121
SCALING_SHARES, SCALING_TREES = (0.1, 0.3, 1), 50
#: AutoGluon's time to predict all rows is extrapolated from this share of them.
AUTOGLUON_TEST_SHARE = 0.1


def run(*command, home=None):
    """What the command printed last, its seconds, and the peak memory of all its processes.

    Memory is the sum of proportional set sizes, so a page that several map counts once.
    """
    environment = os.environ | ({"LOTCAST_HOME": str(home)} if home else {})
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, env=environment)
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.5):
                    sys.exit(f"Failed: {' '.join(map(str, command))}")
                break
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    return json.loads(text[text.rfind("\n{") + 1 :]), seconds, peak / 1e9


def lotcast(*arguments, home):
    return run(sys.executable, "-m", "lotcast", *arguments, "--json", home=home)


def table(folder, kind, rows):
    """The features and the labels, which are written on first use."""
    labels, seed = ("label", 0) if kind == "train" else ("truth", 1)
    paths = folder / f"{kind}-{rows}.csv", folder / f"{labels}-{rows}.csv"
    if not paths[0].exists():
        large_table.write(*paths, rows, seed)
    return paths


def rmse(predictions, truth):
    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True)
    wanted = pyarrow.csv.read_csv(truth, options)[0].to_numpy()
    only = pyarrow.csv.ConvertOptions(include_columns=["prediction"])
    predicted = pyarrow.csv.read_csv(predictions, convert_options=only)[0].to_numpy()
    return float(np.sqrt(np.mean((predicted - wanted) ** 2)))


def measure_lotcast(options, scratch):
    train, labels = table(options.folder, "train", options.rows)
    test, truth = table(options.folder, "test", options.test_rows)
    flags = ("--labels", labels, "--budget", options.budget)
    result, train_seconds, train_gb = lotcast("train", train, *flags, home=scratch)
    model, output = f"{result['name']}/{result['version']}", scratch / "predictions.csv"
    _, predict_seconds, predict_gb = lotcast("predict", model, test, "-o", output, home=scratch)
    return {
        "train_seconds": train_seconds,
        "predict_seconds": predict_seconds,
        "rmse": rmse(output, truth),
        "peak_gb": max(train_gb, predict_gb),
        "predict_gb": predict_gb,
        "reported_rmse": result["score"],
        "stages": result["timings"],
    }


def measure_peer(system, python, options, scratch, share=1):
    train, labels = table(options.folder, "train", options.rows)
    test, truth = table(options.folder, "test", round(share * options.test_rows))
    output, script = scratch / "predictions.csv", HERE / "large_peers.py"
    result, seconds, peak = run(python, script, system, train, labels, test, output, options.budget)
    return {
        "train_seconds": result["train_seconds"],
        "predict_seconds": (seconds - result["train_seconds"]) / share,
        "predicted_share": share,
        "rmse": rmse(output, truth),
        "peak_gb": peak,
    }


def measure_scaling(options, scratch):
    """One configuration with a fixed number of trees, and time to spare."""
    defaults = {"max_rounds": SCALING_TREES, "patience": SCALING_TREES, "bagging_fraction": 1.0}
    settings = {"learners": ["lightgbm"], "tuning": "off", "max_trials": 1, "budget": 300}
    recipe = scratch / "fixed.yaml"
    recipe.write_text(yaml.safe_dump(settings | {"configs": {"lightgbm": {"defaults": defaults}}}))
    sizes = {}
    for share in SCALING_SHARES:
        rows = round(share * options.rows)
        train, labels = table(options.folder, "train", rows)
        flags = ("--labels", labels, "--recipe", recipe)
        _, seconds, peak = lotcast("train", train, *flags, home=scratch / str(rows))
        sizes[rows] = {"train_seconds": seconds, "peak_gb": peak}
    return sizes


PARTS = {
    "lotcast": measure_lotcast,
    "scaling": measure_scaling,
    "script": lambda options, scratch: measure_peer("script", sys.executable, options, scratch),
    "autogluon": lambda options, scratch: measure_peer(
        "autogluon", options.peers_python, options, scratch, AUTOGLUON_TEST_SHARE
    ),
}


def report(results):
    print("| System | Train, s | Predict, s | Both, s | RMSE | Above the noise | Peak GB |")
    print("|---|---|---|---|---|---|---|")
    for name, found in results.items():
        if name != "scaling":
            train, predict = found["train_seconds"], found["predict_seconds"]
            print(
                f"| {name} | {train:.0f} | {predict:.0f} | {train + predict:.0f} "
                f"| {found['rmse']:.4f} | {found['rmse'] / large_table.NOISE - 1:.2%} "
                f"| {found['peak_gb']:.2f} |"
            )
    if "scaling" in results:
        print(f"\n| Rows, at {SCALING_TREES} trees | Train, s | Peak GB |\n|---|---|---|")
        for rows, found in results["scaling"].items():
            print(f"| {int(rows):,} | {found['train_seconds']:.0f} | {found['peak_gb']:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the simulated tables are kept")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--again", nargs="+", choices=PARTS, default=[])
    parser.add_argument("--peers-python", default=sys.executable)
    parser.add_argument("--rows", type=int, default=TRAIN_ROWS)
    parser.add_argument("--budget", type=float, default=90)
    parser.add_argument("--results", type=Path, default=HERE / "results" / "large.json")
    options = parser.parse_args()
    options.test_rows = TEST_ROWS * options.rows // TRAIN_ROWS
    options.folder.mkdir(parents=True, exist_ok=True)
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for part in options.parts:
        if part not in results or part in options.again:
            with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
                results[part] = PARTS[part](options, Path(scratch))
            options.results.write_text(json.dumps(results, indent=1) + "\n")
    report(results)


if __name__ == "__main__":
    main()
