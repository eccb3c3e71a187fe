"""Learning from traces: wafer polishing, simulated batches, and fifty million readings.

python benchmarks/traces.py wafers FOLDER [--budget 120]
python benchmarks/traces.py causes
python benchmarks/traces.py speed
python benchmarks/traces.py peer --peers-python PYTHON
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from batch_processes import CAUSES, NOISE, as_historian, batches

#: With about 1,000 rows of five channels, a batch has 5,000 readings.
FILES, BATCHES_PER_FILE, ROWS = 21, 500, 1_000
PEER_BATCHES, PEER_ROWS = 240, 200


def wafers(folder, options):
    from suite import lotcast_command, warm_workspace

    warm_workspace()
    data, target = options.folder, "AVG_REMOVAL_RATE"
    flags = ["--target", target, "--id", "WAFER_ID,STAGE", "--budget", options.budget]
    flags += ["--traces", data / "train_traces.parquet"]
    lotcast_command("train", data / "train.csv", "--name", "random", "--split", "random", *flags)
    test = [data / "test.csv", "--traces", data / "test_traces.parquet"]
    lotcast_command("predict", "random/1", *test, "-o", folder / "predicted.csv")
    errors = pd.read_csv(folder / "predicted.csv").prediction - pd.read_csv(test[0])[target]
    print(f"Test MSE: {np.mean(errors**2):.2f}")
    timed = lotcast_command("train", data / "train.csv", "--time", "TIMESTAMP", *flags)
    score, baseline = timed["score"] ** 2, timed["baseline_score"] ** 2
    print(f"Held-out MSE with the split by {timed['split']}: {score:.2f}. Baseline: {baseline:.0f}")


def rmse(model, results, **traces):
    return np.sqrt(np.mean((model.predict(results, **traces).prediction - results.y) ** 2))


def quick_model(results, **settings):
    """The first eight trials, whatever the machine's speed."""
    from support import fit

    learners = "lightgbm,linear,gaussian_process"
    return fit(results, id="batch", learners=learners, max_trials=8, **settings).model


def causes(folder, options):
    from summary import markdown

    rows = []
    for cause, name in CAUSES.items():
        for steps, hidden in (("named", []), ("found", ["step"])):
            (results, traces), (new, later) = batches(400, cause), batches(1_000, cause, seed=1)
            model = quick_model(results, traces=traces.drop(columns=hidden))
            first = model.findings.drivers[0]
            place = next((at for at, c in enumerate(first.columns, 1) if c.startswith(name)), None)
            error = rmse(model, new, traces=later) / NOISE
            rows.append([cause, steps, f"{error:.3f}", first.label, place])
    header = ["Cause", "Steps", "RMSE / noise", "First driver", "The cause's place in it"]
    print(markdown(header, rows))


def summarise(folder, options):
    """In a process of its own: from the files to a row of numbers per batch."""
    import resource

    results = pd.read_parquet(options.folder.with_name("results.parquet"))
    if options.system == "tsfresh":
        from tsfresh import extract_features
        from tsfresh.feature_extraction import EfficientFCParameters

        def table(results):
            rows = as_historian(pd.read_parquet(options.folder).merge(results[["batch"]]))
            settings = {"column_id": "batch", "column_sort": "time", "column_kind": "tag"}
            settings |= {"column_value": "value", "n_jobs": 0, "disable_progressbar": True}
            found = extract_features(rows, EfficientFCParameters(), **settings)
            return results.join(found.replace([np.inf, -np.inf], np.nan), on="batch")
    else:
        from lotcast.recipes.recipe import load_recipe
        from lotcast.training.ingestion.stages import ingest
        from lotcast.training.traces.stage import join_traces

        def table(results):
            recipe = load_recipe(target="y", id="batch", traces=options.folder)
            return join_traces(ingest(recipe, results)).table.frame

    if len(results) <= PEER_BATCHES:
        table(results[:5])  # Both compile or load code at their first call.
    wall, cpu = time.perf_counter(), time.process_time()
    found = table(results)
    seconds = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    if len(results) <= PEER_BATCHES:
        found.to_parquet(options.folder.with_name(f"{options.system}.parquet"))
    print(json.dumps(seconds | {"peak": peak, "columns": found.shape[1] - 2}))


def timed(label, source, readings, system="lotcast", python=sys.executable):
    command = [python, __file__, "summarise", source, "--system", system]
    done = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(
        f"{label}: {readings:,} readings to {done['columns']:,} columns in {done['wall']:.2f} s "
        f"({done['cpu']:.2f} CPU s) and {done['peak']:.2f} GB"
    )
    return done["cpu"]


def speed(folder, options):
    """The steps are not named, so Lotcast has to find them."""
    results, readings = [], 0
    for layout in ("wide", "historian"):
        (folder / layout).mkdir()
    for seed in range(FILES):
        part, traces = batches(BATCHES_PER_FILE, seed=seed, readings=ROWS, idle=2)
        traces = traces.drop(columns="step").astype({"batch": "category"})
        traces.to_parquet(folder / "wide" / f"{seed}.parquet")
        rows = as_historian(traces)
        rows.to_parquet(folder / "historian" / f"{seed}.parquet")
        results.append(part)
        readings += len(rows)
    pd.concat(results, ignore_index=True).to_parquet(folder / "results.parquet")
    for layout in ("wide", "historian"):
        timed(f"Lotcast, {layout}", folder / layout, readings)


def peer(folder, options):
    """Both summarise the same batches on one core, and Lotcast learns from either's columns."""
    results, traces = batches(PEER_BATCHES, readings=PEER_ROWS, idle=0)
    results.to_parquet(folder / "results.parquet")
    traces = traces.drop(columns="step")
    traces.to_parquet(source := folder / "few.parquet")
    readings = len(as_historian(traces))
    ours = timed("Lotcast", source, readings)
    theirs = timed("tsfresh", source, readings, "tsfresh", options.peers_python)
    print(f"Lotcast is {theirs / ours:.0f} times as fast.")
    cut = PEER_BATCHES * 2 // 3
    for cause in CAUSES:
        quality = batches(PEER_BATCHES, cause, readings=PEER_ROWS, idle=0)[0].y
        table = pd.read_parquet(folder / "tsfresh.parquet").assign(y=quality)
        # The same selection inside the folds that Lotcast's own summaries get.
        errors = [
            rmse(quick_model(table[:cut], split="random", preprocess=selector), table[cut:])
            for selector in ([], ["stepwise"])
        ]
        table = results.assign(y=quality)
        own = rmse(
            quick_model(table[:cut], split="random", traces=traces), table[cut:], traces=traces
        )
        print(
            f"RMSE / noise, {cause}: {own / NOISE:.2f}, and from tsfresh {min(errors) / NOISE:.2f}"
        )


def main():
    parts = {part.__name__: part for part in (wafers, causes, speed, peer, summarise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path, help="the wafers' results and traces")
    parser.add_argument("--budget", type=float, default=120)
    parser.add_argument("--peers-python", help="Python of an environment with peers.txt installed")
    parser.add_argument("--system", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LOTCAST_HOME"] = str(Path(scratch, "workspace"))
        parts[options.what](Path(scratch), options)


if __name__ == "__main__":
    main()
