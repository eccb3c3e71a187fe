"""Run the training flow from Python or the command line."""

import time
from pathlib import Path
from typing import Any

import pandas as pd

from lotcast.operations.launch import Launch
from lotcast.operations.result import TrainResult
from lotcast.operations.servers.connection import PrefectConnection, warm_up
from lotcast.recipes.recipe import load_recipe


def train(
    data: str | Path | pd.DataFrame | None = None,
    target: str | None = None,
    *,
    recipe: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> TrainResult:
    """Train, score and register a model. `settings` are recipe keys, such as `budget=60`."""
    started = time.monotonic()
    frame = data if isinstance(data, pd.DataFrame) else None
    dtype = None if frame is None else frame.dtypes.get(target)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        settings.setdefault("grades", list(map(str, dtype.categories)))
    resolved = load_recipe(recipe, data=data if frame is None else None, target=target, **settings)
    if frame is not None:
        resolved = resolved.model_copy(update={"data": None})
    return run_training(Launch(resolved, frame, started, quiet))


def run_training(launch: Launch) -> TrainResult:
    with launch:
        warm_up()
        # Bad input must show before any server listens.
        prepared = launch.intake.prepared
        prefect = PrefectConnection(launch.workspace)
        for note in prepared.summary():
            launch.progress.note(note)
        # Everything slow to start does so now, while Prefect's server is coming up.
        _ = launch.workers
        from lotcast.flows.train import train_flow
        from lotcast.operations.tracking.store import experiment_id

        experiment_id(prepared.problem.name)
        with prefect.open(), launch.handed_over():
            return train_flow(settings=prepared.problem.resolved_recipe)
