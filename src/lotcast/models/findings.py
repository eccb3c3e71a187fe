"""What training finds out about a model, kept with it for reasons, settings and the report."""

from dataclasses import dataclass, field

from lotcast.core.arrays import Array
from lotcast.models.applicability_domain import ApplicabilityDomain
from lotcast.models.segments import SegmentScore
from lotcast.storage import stored


@stored("curve", predicted="scores")
@dataclass(frozen=True)
class Curve:
    """The average prediction as one driver moves."""

    #: What `values` are: the column's name, or a part of its dates.
    axis: str
    #: Numbers in the column's own unit, or categories.
    values: list[float] | list[str]
    #: Values by classes, or values by one.
    predicted: Array
    #: For numbers: the least, the 5% and 95% points, and the greatest in training.
    span: list[float]


@stored("driver")
@dataclass(frozen=True)
class Driver:
    """A column, or a group of related columns, and how much the model depends on it."""

    #: Columns that move together. The model leans most on the first.
    columns: list[str]
    #: Its part in the loss that shuffling the drivers, one at a time, adds on held-out rows.
    share: float
    #: Whether that added loss stands out from chance.
    clear: bool
    #: In words.
    direction: str
    curve: Curve | None

    @property
    def label(self) -> str:
        """A short name for the group of columns."""
        first, *others = self.columns
        return " + ".join(self.columns) if len(others) < 2 else f"{first} + {len(others)} related"


@stored("lot check")
@dataclass(frozen=True)
class LotCheck:
    """The predicted and the actual result of one held-out lot."""

    name: str
    rows: int
    #: The rate of each class, or the mean.
    predicted: list[float]
    actual: list[float]


@stored("checks")
@dataclass(frozen=True)
class Checks:
    """How the held-out predictions compare with the truth."""

    #: Whether the score is clearly better than the naive baseline's.
    beats_baseline: bool
    #: A sentence, if one of the recipe's floors is missed.
    missed_floor: str | None
    #: The positions of the commonest classes, which `confusion` is limited to.
    classes: list[int]
    confusion: Array
    #: Pairs of predicted and true: values of single rows, or rates of bins of rows.
    pairs: Array
    #: The last few held-out lots, and all held-out rows as one.
    lots: list[LotCheck]
    overall: LotCheck
    lot_count: int
    #: The mean distance between a lot's predicted and actual rates or mean.
    lot_error: float
    #: Per class, the 90% range of its rate among the held-out rows likeliest to be of it.
    best_rates: list[list[float]]


@stored("over time")
@dataclass(frozen=True)
class OverTime:
    """Some successive held-out rows of one segment."""

    #: Empty without segments.
    segment: str
    times: Array
    measured: Array
    predicted: Array
    #: For a numeric target, the lower and the upper ends of the intervals.
    band: Array | None
    #: For classes, the one whose occurrence is measured and predicted.
    shown_class: int | None


@stored("overlay")
@dataclass(frozen=True)
class Overlay:
    """One channel's traces for a few of the best results and a few of the worst."""

    channel: str
    #: The summary that brought it here.
    driver: str
    #: What the two groups are called.
    labels: list[str]
    #: What the durations count.
    clock: str
    #: Groups by traces, and groups by traces by evenly spaced times.
    durations: Array
    curves: Array


@stored("findings", domain="territory")
@dataclass(frozen=True)
class Findings:
    """A model's drivers, its applicability domain and its checks on held-out rows."""

    #: Strongest first. Of a wide table, only those that the model reacts to most.
    drivers: list[Driver]
    domain: ApplicabilityDomain
    checks: Checks
    #: Whether the naive baseline clearly beats the model on the same held-out rows.
    loses_to_baseline: bool = False
    #: The least and the greatest outcome in training. Earlier releases kept none.
    outcomes: list[float] | None = None
    segments: list[SegmentScore] = field(default_factory=list)
    over_time: OverTime | None = None
    overlays: list[Overlay] = field(default_factory=list)

    @property
    def outcome_range(self) -> list[float]:
        """The least and the greatest value that a numeric target is known to have had."""
        return self.outcomes or [self.checks.pairs[:, 1].min(), self.checks.pairs[:, 1].max()]
