"""LightGBM: leaf-wise boosting."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from lotcast.core import private_api
from lotcast.core.arrays import Array, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners._in_parts import fit_in_parts
from lotcast.learners.base import MAX_ROUNDS, Control, Deferred, Trees
from lotcast.trees import Forest
from lotcast.trees.from_lightgbm import convert

if TYPE_CHECKING:
    import lightgbm

_WINDOW_SECONDS = 1.0


def _binned(
    rows: Dataset, max_bin: int, threads: int, reference: "lightgbm.Dataset | None" = None
) -> "lightgbm.Dataset":
    import lightgbm

    key = ("lightgbm", max_bin)
    if key not in rows.memo:
        rows.memo[key] = lightgbm.Dataset(
            rows.features,
            rows.target,
            reference=reference,
            categorical_feature=np.flatnonzero(rows.cardinalities).tolist(),
            params={
                "max_bin": max_bin,
                "min_data_in_bin": 1,
                "feature_pre_filter": False,
                "num_threads": threads,
                "verbose": -1,
            },
        ).construct()
    binned: lightgbm.Dataset = rows.memo[key]
    return binned


def task_settings(train: Dataset) -> dict[str, Any]:
    """LightGBM's objective and related parameters for this target."""
    objective = {0: "regression", 2: "binary"}.get(train.classes, "multiclass")
    quiet = {"metric": "None", "verbose": -1}
    return {"objective": objective, "num_class": train.outputs, "bagging_freq": 1, **quiet}


def start_booster(
    train: Dataset, params: dict[str, Any], control: Control, margins: Array | None = None
) -> "lightgbm.Booster":
    """A booster without trees yet. Each `update()` adds a round, on top of `margins` if given."""
    import lightgbm

    settings = task_settings(train)
    settings |= {"seed": control.seed, "num_threads": control.threads, "max_bin": 255}
    # Left to choose a layout, LightGBM times both, and results then differ between runs.
    settings |= {"force_col_wise" if train.width > 100 else "force_row_wise": True}
    settings |= params
    binned = _binned(train, settings["max_bin"], control.threads)
    if margins is not None:
        binned.set_init_score(margins if train.outputs > 1 else margins[:, 0])
    booster = lightgbm.Booster(settings, binned)
    if control.valid is not None:
        valid = _binned(control.valid, settings["max_bin"], control.threads, binned)
        booster.add_valid(valid, "valid")
    return booster


def valid_predictions(booster: "lightgbm.Booster", classes: int) -> Predictions:
    """The booster's current predictions for its validation rows."""
    # A metric callback is the way to the running predictions that LightGBM keeps.
    seen = []

    def keep(values: Array, _: object) -> tuple[str, float, bool]:
        seen.append(values)
        return "", 0.0, False

    booster.eval_valid(keep)
    values = seen[0].reshape(len(seen[0]), -1)
    return np.hstack([1 - values, values]) if classes == 2 else values


def add_rounds(booster: "lightgbm.Booster", rounds: Iterable[int], threads: int) -> None:
    """Add a round for each item of `rounds`, on one thread while the machine is busy."""
    # Threads meet thousands of times a tree, so there one alone is many times faster.
    used, wall, cpu = threads, time.monotonic(), time.process_time()
    for number in rounds:
        booster.update()
        if threads > 1 and (seconds := time.monotonic() - wall) > _WINDOW_SECONDS:
            wanted = threads if time.process_time() - cpu > 0.9 * seconds else 1
            if wanted != used:
                # A reset restarts the samplers, which must not draw the same again.
                seeds = dict.fromkeys(("feature_fraction_seed", "bagging_seed"), 1_000 + number)
                booster.reset_parameter({"num_threads": wanted, **seeds})
            used, wall, cpu = wanted, time.monotonic(), time.process_time()


def _boost_part(
    part: Dataset, params: dict[str, Any], control: Control, margins: Array | None
) -> Forest:
    booster = start_booster(part, params, control, margins)
    add_rounds(booster, control.each_round(lambda: np.empty(0)), control.threads)
    private_api.lightgbm_drop_init_score(booster)
    return convert(booster)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost with early stopping or, given `part_rows`, part by part through a large table."""
    params = dict(params)
    most, patience = params.pop("max_rounds", MAX_ROUNDS), params.pop("patience", 25)
    if (part_rows := params.pop("part_rows", None)) and control.rounds:
        trees = fit_in_parts(_boost_part, train, params, control, part_rows)
        return lambda: trees
    booster = start_booster(train, params, control)

    rounds = control.each_round(lambda: valid_predictions(booster, train.classes), most, patience)
    add_rounds(booster, rounds, control.threads)
    return lambda: Trees(convert(booster), train.classes)
