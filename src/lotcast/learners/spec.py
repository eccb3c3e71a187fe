"""A learner's defaults, search space and starting configurations, as written in conf/learners."""

import math
from typing import Annotated, Any

from pydantic import Discriminator, Tag, model_validator

from lotcast.core.settings import CommaList, Settings, Value

Params = dict[str, Value]


class Range(Settings):
    """The values that tuning may try: whole numbers if both ends are written as such."""

    low: Value
    high: Value
    log: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether only whole numbers are tried."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    @model_validator(mode="after")
    def _rises(self) -> "Range":
        if not (0 if self.log else -math.inf) < float(self.low) <= float(self.high):
            raise ValueError("`low` must not exceed `high`, and must be above 0 with `log`.")
        return self


Dimension = Annotated[
    Annotated[Range, Tag("range")] | Annotated[list[Value], Tag("choices")],
    Discriminator(lambda given: "choices" if isinstance(given, list) else "range"),
]


class Shape(Settings):
    """The tables that a learner or a start suits."""

    min_rows: int = 0
    max_rows: int = 10**12
    min_features: int = 0
    max_features: int = 10**12
    #: Rows times features.
    max_cells: int = 10**15
    min_numbers: int = 0
    min_categories: int = 0
    max_categories: int = 10**12
    max_classes: int = 10**12
    classification: bool | None = None
    ordered: bool | None = None
    late: bool | None = None
    timed: bool | None = None
    lab_delay: bool | None = None
    traces: bool | None = None
    metric: str | None = None


class _WithTransformers(Settings):
    @model_validator(mode="before")
    @classmethod
    def _other_name(cls, given: Any) -> Any:
        """`views` is another name for `transformers`."""
        if isinstance(given, dict):
            given = {"transformers" if key == "views" else key: v for key, v in given.items()}
        return given


class Start(_WithTransformers):
    """A configuration that is tried before any tuning."""

    #: Lower ranks run first, across all learners.
    rank: float = 0
    #: The expected time of a fit, as a multiple of a plain LightGBM's.
    cost: float = 1
    transformers: CommaList = []
    params: Params = {}
    when: Shape = Shape()


class LearnerSpec(_WithTransformers):
    """Which tables a learner takes, what it tries first, and what tuning varies."""

    #: Whether it runs when the recipe names no learners.
    automatic: bool = False
    #: Whether rounds add up, so that a higher `learning_rate` needs fewer of them.
    boosted: bool = False
    #: Fit time grows as rows to this power.
    growth: float = 1.3
    #: Whether fits with different seeds are worth averaging.
    random: bool = True
    #: The tables it can learn from at all.
    when: Shape = Shape()
    #: Transformers it always needs, applied after those of a start.
    transformers: CommaList = []
    defaults: Params = {}
    space: dict[str, Dimension] = {}
    starts: list[Start] = [Start()]
