"""LightGBM: leaf-wise boosting."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lotcast.core import private_api
from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners._in_parts import fit_in_parts
from lotcast.learners.base import MAX_ROUNDS, Control, Deferred, Trees, apply_link
from lotcast.trees import Forest
from lotcast.trees.agreement import check_agreement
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
    return _as_predictions(seen[0], classes)


def _as_predictions(values: Any, classes: int) -> Predictions:
    """LightGBM gives one of two classes, and its one-vs-rest chances need not add up to 1."""
    values = np.reshape(values, (len(values), -1))
    if classes == 2:
        return np.hstack([1 - values, values])
    return np.asarray(values / values.sum(axis=1, keepdims=True) if classes else values)


@dataclass(frozen=True)
class Link:
    """How a booster's objective turns the sums of its trees into predictions."""

    classes: int
    name: str
    sigmoid: float

    @classmethod
    def of(cls, booster: "lightgbm.Booster", train: Dataset) -> "Link":
        """The booster's link. One that `Trees` cannot reproduce is refused."""
        # The saved text has every alias of a parameter resolved.
        text = booster.model_to_string(1).partition("\nobjective=")[2].partition("\n")[0]
        name = "square" if "sqrt" in text else "one_vs_rest" if "multiclassova" in text else ""
        sigmoid = re.search(r"sigmoid:(\S+)", text)
        link = cls(train.classes, name, float(sigmoid[1]) if sigmoid else 1.0)

        def predict(rows: Matrix, raw: bool = False) -> Any:
            return booster.predict(rows, num_iteration=1, raw_score=raw, num_threads=1)

        check_agreement(
            lambda rows: apply_link(link.sigmoid * predict(rows, raw=True), link.classes, name),
            lambda rows: _as_predictions(predict(rows), link.classes),
            train.features,
        )
        return link

    def trees(self, forest: Forest) -> Trees:
        """The predictor of a forest of raw scores."""
        weights, bias = self.sigmoid * forest.tree_weights, self.sigmoid * forest.bias
        return Trees(replace(forest, tree_weights=weights, bias=bias), self.classes, self.name)


def converted(booster: "lightgbm.Booster", train: Dataset) -> Callable[[], Trees]:
    """The booster as `Trees`, checked against its own predictions."""
    # At once, so that a trial fails if its model could not be kept.
    link = Link.of(booster, train)

    def build() -> Trees:
        trees = link.trees(convert(booster))
        check_agreement(
            trees.predict,
            lambda rows: _as_predictions(booster.predict(rows, num_threads=1), train.classes),
            train.features,
        )
        return trees

    return build


def raw_forest(booster: "lightgbm.Booster", train: Dataset) -> Forest:
    """The booster's raw score, checked against its own."""
    forest = convert(booster)
    check_agreement(
        forest.predict,
        lambda rows: np.asarray(booster.predict(rows, raw_score=True, num_threads=1)),
        train.features,
    )
    return forest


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


def _fit_in_parts(train: Dataset, params: dict[str, Any], control: Control, rows: int) -> Trees:
    links: list[Link] = []

    def boost(part: Dataset, own: dict[str, Any], limits: Control, margins: Array | None) -> Forest:
        booster = start_booster(part, own, limits, margins)
        add_rounds(booster, limits.each_round(lambda: np.empty(0)), limits.threads)
        private_api.lightgbm_drop_init_score(booster)
        links.append(Link.of(booster, part))
        return raw_forest(booster, part)

    forest = fit_in_parts(boost, train, params, control, rows)
    return links[0].trees(forest)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost with early stopping or, given `part_rows`, part by part through a large table."""
    params = dict(params)
    most, patience = params.pop("max_rounds", MAX_ROUNDS), params.pop("patience", 25)
    if (part_rows := params.pop("part_rows", None)) and control.rounds:
        trees = _fit_in_parts(train, params, control, part_rows)
        return lambda: trees
    booster = start_booster(train, params, control)

    rounds = control.each_round(lambda: valid_predictions(booster, train.classes), most, patience)
    add_rounds(booster, rounds, control.threads)
    return converted(booster, train)
