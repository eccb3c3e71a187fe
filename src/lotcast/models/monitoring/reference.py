"""What a model remembers of its training rows, so that new rows can be compared with them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.metrics.losses import row_losses
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.preprocessing import Preprocessor
from lotcast.storage import stored
from lotcast.tables import Kind, ReadOptions

#: The code of a category that training never saw.
UNSEEN = -1
#: More categories than this share groups, by their codes.
LEVEL_GROUPS = 10


@stored("dependence")
@dataclass(frozen=True)
class Dependence:
    """How much neighbouring rows repeat each other."""

    #: So many consecutive rows tell as much as one independent row: the design effect.
    rows: float
    #: The degrees of freedom of that estimate.
    freedom: float

    def independent(self, rows: float) -> float:
        """How many independent rows this many consecutive rows are worth."""
        return max(rows / self.rows, 1.0)


def strongest(*found: Dependence) -> Dependence:
    """The dependence with the largest design effect."""
    return max(found, key=lambda dependence: dependence.rows, default=Dependence(1.0, 1.0))


@stored("column reference", missing_dependence="gap_dependence")
@dataclass(frozen=True)
class ColumnReference:
    """One column's distribution and missing values in training."""

    #: Numbers: ascending values, the first just below the lowest. Empty for other columns.
    cuts: list[float]
    #: Of the filled cells, those up to each cut, or in each group of categories.
    #: Empty for dates and counters, which move on as time passes.
    shares: list[float]
    dependence: Dependence
    missing: float
    missing_dependence: Dependence
    #: Categories: the share in the later half of the rows that the earlier half lacks.
    unseen: float


@stored("loss reference")
@dataclass(frozen=True)
class LossReference:
    """The held-out rows' log loss, or their absolute error."""

    mean: float
    deviation: float
    independent_rows: float
    dependence: Dependence
    #: Above 1 where random folds flattered the model: how much more new rows may err anyway.
    allowance: float


@stored("spacing")
@dataclass(frozen=True)
class Spacing:
    """How densely rows sample the process. None where the rows do not tell."""

    rows_per_lot: float | None
    rows_per_time: float | None
    time_step: float | None

    @classmethod
    def of(cls, lots: Array | None, times: Array | None) -> "Spacing":
        """Measure it from each row's lot and time."""
        step = None
        if times is not None and len(steps := np.diff(np.unique(times))):
            step = float(np.median(steps))
        return cls(_company(lots), _company(times), step)

    def crowding(self, usual: "Spacing") -> float:
        """How many of these rows cover as much of the process as one of the usual rows."""
        ratios = [1.0]
        if self.rows_per_lot and usual.rows_per_lot:
            ratios.append(self.rows_per_lot / usual.rows_per_lot)
        if self.rows_per_time and usual.rows_per_time:
            faster = usual.time_step / self.time_step if usual.time_step and self.time_step else 1
            ratios.append(faster * self.rows_per_time / usual.rows_per_time)
        return max(ratios)


def _company(keys: Array | None) -> float | None:
    """The size of the average row's group."""
    if keys is None:
        return None
    return float(np.square(np.bincount(pd.factorize(keys)[0])).sum() / len(keys))


@stored("reference")
@dataclass(frozen=True)
class Reference:
    """A summary of the training rows and the held-out loss, to check new rows against."""

    columns: dict[str, ColumnReference]
    #: One per late column, since any of them may be absent.
    late: list[Preprocessor]
    loss: LossReference
    #: That of the median column. It stands in where a series holds too little to tell.
    dependence: Dependence
    spacing: Spacing
    #: Whether the time column holds dates rather than numbers.
    is_dated: bool
    #: Whether a row that equals a training row is that row, rather than a coincidence.
    is_distinct: bool
    #: The rows summarised. From a large table they are stretches, a share `sampled` of it.
    rows: int
    stretch: int
    sampled: float

    def comparable(self, rows: float) -> float:
        """How many of so many consecutive rows the sampling of the training table would keep."""
        return max(min(rows, self.stretch), rows * self.sampled)


@dataclass(frozen=True)
class Observed:
    """One column of a table, encoded for the drift tests."""

    name: str
    kind: Kind
    #: As the model sees them, with NaN for a missing cell and UNSEEN for a new category.
    values: Array
    #: What was taken off a number.
    offset: float = 0.0


def observe(
    preprocessor: Preprocessor, frame: pd.DataFrame, conventions: ReadOptions
) -> Iterator[Observed]:
    """Encode each of the preprocessor's columns of `frame`."""
    matrix = preprocessor.transform(frame, conventions)
    features = (np.ascontiguousarray(column) for column in matrix.T)
    for number in preprocessor.numbers:
        yield Observed(number.name, "number", next(features), number.offset)
    for category in preprocessor.categories:
        codes = next(features)
        is_new = np.isnan(codes) & frame[category.name].notna().to_numpy()
        yield Observed(category.name, "text", np.where(is_new, UNSEEN, codes))
    for date in preprocessor.dates:
        yield Observed(date.name, "date", np.where(frame[date.name].isna(), np.nan, 0))


def shares_up_to(cuts: Array, ascending: Array) -> Array:
    """Per cut, the share of the sorted values that do not exceed it."""
    return np.asarray(np.searchsorted(ascending, cuts, side="right") / len(ascending))


def group_shares(known_codes: Array) -> Array:
    """The share of the category codes in each of `LEVEL_GROUPS` groups."""
    groups = known_codes.astype(np.intp) % LEVEL_GROUPS
    return np.bincount(groups, minlength=LEVEL_GROUPS) / len(groups)


def errors(predictions: LabelledPredictions) -> Array:
    """Each row's log loss or absolute error. A test on squares would hang on the few largest."""
    return row_losses(predictions.truth, predictions.predicted, absolute=True)
