"""Prefect's and MLflow's share of a training, in wall seconds.

One fixed piece of work runs as `lotcast train`, and as a process that does the same stages and
saves the model and its report, but loads neither library. The share is the difference.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

REPEATS = 3
LOTCAST = [sys.executable, "-m", "lotcast"]
#: Every start and no tuning, with time to spare, so that each run does the same fits.
RECIPE = {"data": "line.csv", "target": "grade", "late": "measured_*", "tuning": "off"}
RECIPE |= {"holdout": 0.2, "folds": 2, "budget": 600}


def bare_training(folder):
    from lotcast.core.processes import collect_rarely
    from lotcast.training.fitting.workers import LocalWorkers

    collect_rarely()
    with closing(LocalWorkers(folder)) as workers:
        sys.path.append(str(Path(__file__).parent.parent / "tests"))
        from support import fit

        keys = RECIPE | {"data": folder / "line.csv", "learners": None, "max_trials": None}
        model = fit(None, workers=workers, **keys).model
        model.save(folder / f"model-{time.time_ns()}")
        model.report(folder / "report.html")
    assert not {"prefect", "mlflow"} & set(sys.modules)
    # Python's slow teardown is left out, as `lotcast` leaves it out.
    os._exit(0)


def seconds(command, variables):
    began = time.monotonic()
    subprocess.run(command, env=variables, capture_output=True, check=True)
    return time.monotonic() - began


def main(folder):
    from lotcast.simulate import production_line

    production_line(lots=40).to_csv(folder / "line.csv", index=False)
    (folder / "line.yaml").write_text(json.dumps(RECIPE))
    variables = os.environ | {"LOTCAST_HOME": f"{folder}/home", "XDG_CACHE_HOME": f"{folder}/cache"}

    def report(case, repeats, **changes):
        pairs = []
        for _ in range(repeats):
            train = ["train", f"--recipe={folder}/line.yaml", f"--name=m{time.time_ns()}"]
            commands = [sys.executable, __file__, folder], [*LOTCAST, *train]
            pairs.append([seconds(command, variables | changes) for command in commands])
        bare, whole = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {case} | {whole:.1f} | {bare:.1f} | {whole - bare:.1f} |", flush=True)

    print("| Case | `lotcast train` | Without them | Their share |\n|---|---|---|---|")
    report("The machine's first workspace", 1)
    report("A further new workspace", 1, LOTCAST_HOME=f"{folder}/other")
    report("An existing workspace", REPEATS)
    command = [*LOTCAST, "up", "--prefect-port=0", "--mlflow-port=0", "--json"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as up:
        try:
            up.stdout.readline()
            report("With `lotcast up`", REPEATS)
        finally:
            up.terminate()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        bare_training(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
