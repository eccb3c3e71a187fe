"""Time and score every starting configuration in conf/learners, on a folder of tables.

Each is fitted on 60% of the rows and scored on the rest, on another split than suite.py reports.
The output shows, per table, its loss relative to the blend of all, its seconds and its weight.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lotcast.metrics.losses import outcomes
from lotcast.recipes.recipe import load_recipe
from lotcast.training.fitting.jobs import Fitter, Job
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.stages import ingest
from lotcast.training.pipeline import prepare
from lotcast.training.tuning.blending import Blender

SECONDS_PER_FIT = 4


def compare_starts(frame, entry, seed):
    task = "regression" if entry["task"] == "regression" else "classification"
    recipe = load_recipe(target=entry["target"], task=task, split="random")
    prepared = prepare(ingest(recipe, frame))
    data, fitter = prepared.data, Fitter(prepared.data)
    is_test = np.random.RandomState(seed).rand(len(data)) < 0.4
    split = Split("starts", np.flatnonzero(~is_test), np.flatnonzero(is_test))
    rows, table = [], []
    for candidate in prepared.portfolio.candidates:
        outcome = fitter.run(Job(candidate.config, split, seconds=SECONDS_PER_FIT))
        predicted = outcome.stages[min(outcome.stages, key=outcome.curve.get)]
        table.append(outcomes(data.target[split.test], predicted))
        seconds = outcome.fit_seconds + outcome.transform_seconds
        rows.append((candidate.key, ",".join(candidate.config.transformers), seconds))
    blender = Blender(np.array(table), bool(data.classes))
    weights = blender.weights()
    losses = np.array([blender.loss(alone) for alone in np.eye(len(rows))]) / blender.loss(weights)
    result = pd.DataFrame(rows, columns=["start", "views", "seconds"])
    return result.assign(loss=losses if data.classes else np.sqrt(losses), weight=weights)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="folder with tables.json and NAME.parquet files")
    parser.add_argument("--only", help="table names, comma-separated")
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    for entry in json.loads((options.tables / "tables.json").read_text()):
        if not options.only or entry["name"] in options.only.split(","):
            frame = pd.read_parquet(options.tables / f"{entry['name']}.parquet")
            with threadpool_limits(1):
                result = compare_starts(frame, entry, options.seed)
            print(f"\n{entry['name']}\n{result.round(3).to_string(index=False)}")


if __name__ == "__main__":
    main()
