"""Run the training flow from Python or the command line."""

from pathlib import Path
from typing import Any

import pandas as pd

from lotcast.models.inputs import Frame, Labels, as_frame, with_labels
from lotcast.operations.run_context import open_context
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.train_result import TrainResult
from lotcast.operations.workspace.home import Workspace
from lotcast.recipes.recipe import Recipe, load_recipe
from lotcast.training.budget import Clock
from lotcast.training.ingestion.stages import check_sources


def train(
    data: str | Path | Frame | None = None,
    target: str | Labels | None = None,
    *,
    recipe: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> TrainResult:
    """Train, score and register a model, and make it the champion if it passes the gate.

    Args:
        data: A pandas, polars or Arrow table, an array, or a file, folder, glob or database URL.
        target: The column to predict, or its values row by row, as in `train(X, y)`.
        recipe: A recipe's file, or the name of a built-in one.
        quiet: Whether to hide the progress.
        settings: Recipe keys, such as `budget=60`. They beat the recipe's.

    Raises:
        UserError: If the table or the settings are at fault.

    Example:
        >>> result = lotcast.train("parts.csv", target="grade", lot="batch", budget=60)
        >>> result.score, result.promoted
        >>> result.model.predict("new_parts.csv")
    """
    clock = Clock()
    frame = None if data is None or isinstance(data, str | Path) else as_frame(data)
    if not (target is None or isinstance(target, str)):
        frame, target = with_labels(frame, target)
    dtype = None if frame is None else frame.dtypes.get(target)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        settings.setdefault("grades", list(map(str, dtype.categories)))
    resolved = load_recipe(recipe, data=data if frame is None else None, target=target, **settings)
    if frame is not None:
        resolved = resolved.model_copy(update={"data": None})
    return run_training(resolved, clock, frame, quiet)


def run_training(
    recipe: Recipe, clock: Clock, frame: pd.DataFrame | None = None, quiet: bool = False
) -> TrainResult:
    """Run the training flow on whichever Prefect server suits, with the budget on `clock`."""
    # Before anything is stored: the flow's parameters must hold no password.
    check_sources(recipe, frame)
    prefect = PrefectConnection(Workspace.current())
    with open_context(recipe, clock, quiet) as context:
        # What is slow to load does so now, while Prefect's server is coming up.
        from lotcast.flows.train import train_in_flow
        from lotcast.operations.tracking.store import client

        client()
        with prefect.open():
            return train_in_flow(context, recipe, frame)
