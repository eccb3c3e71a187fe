"""Whether the score is honest where rows err together, and what the check costs where they do not.

    python benchmarks/dependence.py scores [--seeds 5]    trains on each kind of table
    python benchmarks/dependence.py rates [--seeds 50]    how often the folds keep rows together
    python benchmarks/dependence.py seconds               CPU time on large and wide tables

`scores` gives the reported loss over the loss on new rows of the same process, how often its
interval holds that loss, the coverage of the rows' intervals, and the loss on new rows over that of
a training with `--split random`. `--only` picks the tables whose names contain a text.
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
    score, true = model.card.score, score_labelled(model, predict_labelled(model, new)).value
    told = model.predict(new)
    coverage = new.y.between(told.lower, told.upper).mean() if model.noise else np.nan
    return score.value, true, score.interval[0] <= true <= score.interval[1], coverage


def picked(tables, only):
    return [(name, make) for name, make in tables.items() if only in name]


def scores(seeds, only):
    headings = ("reported / true", "holds", "coverage", "with random folds", "true / random")
    print(f"{'':40}", *(f"{heading:>17}" for heading in headings))
    for name, make in picked(DEPENDENT | UNCLEAR, only):
        losses = []
        for seed in range(seeds):
            frame, new = table(make, seed), table(make, 1_000 + seed, 5)
            losses.append([reported_and_true(frame, new, split=s) for s in ("auto", "random")])
        (reported, true, holds, coverage), (flattered, other, *_) = np.mean(losses, axis=0)
        figures = (reported / true, holds, coverage, flattered / other, true / other)
        print(f"{name:40}", *(f"{figure:17.3f}" for figure in figures))


def rates(seeds, only):
    for name, make in picked(DEPENDENT | UNCLEAR | INDEPENDENT, only):
        plans = [prepare(table(make, seed)).plan for seed in range(seeds)]
        kept = sum(plan.groups is not None or plan.order is not None for plan in plans)
        print(f"{name:40}rows stay together in {kept} of {seeds}")


def seconds(*_):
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
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    run = {"scores": scores, "rates": rates, "seconds": seconds}[arguments.what]
    run(arguments.seeds, arguments.only)
