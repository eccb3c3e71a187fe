"""Learning from history: real tables in time order, a year of one-minute rows, and live answers.

python benchmarks/history.py tables FOLDER [--peers-python PYTHON]
python benchmarks/history.py year
python benchmarks/history.py live
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from suite import lotcast_command, run_peer, warm_workspace
from summary import figure, geometric_mean, markdown

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from serving_support import connect, invoke, lotcast_server

import lotcast
from lotcast.simulate import distillation_column


def rmse(predicted, truth):
    return float(np.sqrt(np.nanmean(np.square(np.asarray(predicted) - np.asarray(truth)))))


def train_and_predict(folder, *flags):
    trained = lotcast_command("train", folder / "train.parquet", "--name", time.time_ns(), *flags)
    model, output = f"{trained['name']}/1", folder / "predicted.parquet"
    lotcast_command("predict", model, folder / "later.parquet", "-o", output)
    return pd.read_parquet(output)


def tables(folder, options):
    """The first two thirds train. A later row may use earlier readings, and old enough results."""
    errors, coverage = {}, {}
    for entry in json.loads((options.folder / "tables.json").read_text()):
        table = pd.read_parquet(options.folder / f"{entry['name']}.parquet")
        target, when, cut = entry["target"], entry["time"], len(table) * 2 // 3
        truth, found = table[target][cut:].to_numpy(), {}
        if options.peers_python:
            table[:cut].drop(columns=when).to_parquet(folder / "train.parquet")
            table[cut:].drop(columns=[when, target]).to_parquet(folder / "test.parquet")
            run_peer(folder, {"system": "autogluon", "budget": 120, **entry}, options.peers_python)
            found["AutoGluon, 120 s"] = pd.read_parquet(folder / "predictions.parquet").prediction
        known = table[when].searchsorted(
            table[when][cut:] - pd.Timedelta(entry["lab_delay"]), "right"
        )
        found["Last known result"] = table[target].to_numpy()[known - 1]
        table[:cut].to_parquet(folder / "train.parquet")
        table[cut:].to_parquet(folder / "later.parquet")
        flags = ("--target", target, "--time", when, "--budget", 30)
        for more in options.flags:
            given = (
                [more, entry["lab_delay"]] if more == "--lab-delay" else [more] * (more != "--time")
            )
            predicted = train_and_predict(folder, *flags, *given)
            found[f"`{more}`"] = predicted.prediction
        coverage[entry["name"]] = np.mean((predicted.lower <= truth) & (truth <= predicted.upper))
        errors[entry["name"]] = {name: rmse(values, truth) for name, values in found.items()}
    errors = pd.DataFrame(errors).T
    rows = [[name, *map(figure, row), f"{coverage[name]:.1%}"] for name, row in errors.iterrows()]
    ratios = errors.div(errors.iloc[:, 0], axis=0).apply(geometric_mean)
    rows.append(["**Ratio to the first**", *(f"**{ratio:.2f}**" for ratio in ratios), ""])
    print(markdown(["RMSE", *errors.columns, "90% interval covers"], rows))


def run_measured(*arguments):
    """A command's JSON, its wall seconds, and the peak memory of all its processes in GB."""
    command = [sys.executable, "-m", "lotcast", *map(str, arguments), "--json"]
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.2)
        return json.loads(process.stdout.read()), time.perf_counter() - began, peak / 1e9


def year(folder, options):
    """100 sensors a minute and a result every two hours: a year to train on, and the next."""
    minutes = 365 * 24 * 60
    table = distillation_column(2 * minutes, every=120, sensors=100, drift=0.5)
    table[:minutes].to_parquet(folder / "train.parquet")
    later = table[minutes:].copy()
    later.to_parquet(folder / "later.parquet")
    del table
    flags = ("--target", "purity", "--time", "time", "--lab-delay", "2h", "--budget", 30)
    trained, seconds, peak = run_measured(
        "train", folder / "train.parquet", "--name", "year", *flags
    )
    print(f"train: {seconds:.0f} s, {peak:.1f} GB. Delays: {trained['delays']}")
    output = folder / "predicted.parquet"
    _, seconds, peak = run_measured("predict", "year/1", folder / "later.parquet", "-o", output)
    error = rmse(pd.read_parquet(output).prediction, later.purity)
    print(f"predict: {minutes / seconds:,.0f} rows a second, {peak:.1f} GB, RMSE {error:.3f}")
    latencies("year/1", later[:1_000], 120, folder)


def live(folder, options):
    """Five sensors, and a result in every row, which is known half an hour later."""
    table = distillation_column(7_000, every=1)
    settings = {"time": "time", "lab_delay": "30min", "budget": 30}
    lotcast.train(table[:6_000], "purity", name="live", quiet=True, **settings)
    latencies("live/1", table[6_000:], 30, folder)


def latencies(model, rows, delay, folder):
    """One call per row of readings, which also brings the result that has just become known."""
    records, calls = json.loads(rows.to_json(orient="records", date_format="iso")), []
    for row, record in enumerate(records):
        due = [r for r in records[row - delay :][: row >= delay] if r["purity"] is not None]
        results = [{"time": r["time"], "purity": r["purity"]} for r in due]
        calls.append([*results, {key: value for key, value in record.items() if key != "purity"}])

    def show(route, call):
        seconds = []
        for given in calls:
            began = time.perf_counter()
            call(given)
            seconds.append(time.perf_counter() - began)
        median, slow = 1_000 * np.quantile(seconds, [0.5, 0.99])
        print(f"{route}: {median:.1f} ms a call, and {slow:.1f} ms for the slowest hundredth")

    show("Python", lotcast.load(model).live(folder / "state").predict)
    with lotcast_server(model) as (_, port), closing(connect(port)) as connection:
        show("HTTP", lambda given: invoke(connection, json.dumps({"dataframe_records": given})))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["tables", "year", "live"])
    parser.add_argument("folder", nargs="?", type=Path, help="tables.json and NAME.parquet files")
    parser.add_argument("--peers-python", help="Python of an environment with peers.txt installed")
    parser.add_argument("--flags", type=str.split, default="--time --history --lab-delay")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LOTCAST_HOME"] = str(Path(scratch, "workspace"))
        if options.what == "tables":
            warm_workspace()
        {"tables": tables, "year": year, "live": live}[options.what](Path(scratch), options)


if __name__ == "__main__":
    main()
