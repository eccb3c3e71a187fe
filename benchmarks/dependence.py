"""Whether the score is honest where rows err together, and what the check costs where they do not.

    python benchmarks/dependence.py scores [--seeds 5]    trains on each kind of table
    python benchmarks/dependence.py rates [--seeds 50]    how often the folds keep rows together
    python benchmarks/dependence.py seconds               CPU time on large and wide tables

`scores` gives the reported loss over the loss on new rows of the same process, and the loss on
new rows over that of a training with `--split random`.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from dependent_tables import DEPENDENT, INDEPENDENT, UNCLEAR, lots
from support import fit, prepare

from lotcast.analysis.labelled import predict_labelled, score_labelled
from lotcast.recipes.recipe import load_recipe
from lotcast.training.ingestion.stages import ingest, validate


def table(make, seed, scale=1):
    return make(np.random.default_rng(seed), scale).reset_index(drop=True)


def reported_and_true(frame, new, **settings):
    model = fit(frame, **settings).model
    return model.card.score.value, score_labelled(model, predict_labelled(model, new)).value


def scores(seeds):
    print(f"{'':40}{'reported / true':>16}{'with random folds':>19}{'true / random':>15}")
    for name, make in (DEPENDENT | UNCLEAR).items():
        losses = []
        for seed in range(seeds):
            frame, new = table(make, seed), table(make, 1_000 + seed, 5)
            losses.append([reported_and_true(frame, new, split=s) for s in ("auto", "random")])
        (reported, true), (flattered, other) = np.mean(losses, axis=0)
        print(f"{name:40}{reported / true:16.2f}{flattered / other:19.2f}{true / other:15.3f}")


def rates(seeds):
    for name, make in (DEPENDENT | UNCLEAR | INDEPENDENT).items():
        plans = [prepare(table(make, seed)).plan for seed in range(seeds)]
        kept = sum(plan.groups is not None or plan.order is not None for plan in plans)
        print(f"{name:40}rows stay together in {kept} of {seeds}")


def seconds(_):
    random = np.random.default_rng(0)
    frames = [
        pd.DataFrame(random.standard_normal(shape, np.float32).round(digits)).add_prefix("x")
        for shape, digits in (((1_000_000, 30), 3), ((20_000, 1_000), 1), ((1_000, 5_000), 1))
    ]
    frames = [frame.copy().assign(y=frame.x0 + random.normal(size=len(frame))) for frame in frames]
    for jitter in (0, 0.02):
        frame = lots(random, readings=4, jitter=jitter, count=1_000, size=1_000)
        frames.append(frame.reset_index(drop=True))
    for frame in frames:
        spent = []
        for split in ("auto", "random"):
            ingested = ingest(load_recipe(target="y", split=split), frame)
            started = time.process_time()
            problem = validate(ingested)
            spent.append(time.process_time() - started)
            found = problem.notes[-1][:50] if split == "auto" and problem.notes else ""
            print(found, end="")
        print(f" {frame.shape}: {spent[0] - spent[1]:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scores", "rates", "seconds"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    {"scores": scores, "rates": rates, "seconds": seconds}[arguments.what](arguments.seeds)
