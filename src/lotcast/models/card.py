"""What a model says about itself."""

from dataclasses import dataclass, field
from typing import Any

from lotcast.models.misses import Misses
from lotcast.storage import stored


@stored("score")
@dataclass(frozen=True)
class Score:
    """A model's score on one metric, with its interval and the naive baseline's score."""

    metric: str
    value: float
    #: The 95% interval.
    interval: list[float]
    baseline: float
    #: Every metric of the task.
    others: dict[str, float]
    #: How many rows were scored.
    rows: int


@stored("card")
@dataclass(frozen=True)
class Card:
    """The model card: how a model was trained, on what, and how well it scored."""

    #: ISO 8601, UTC.
    trained: str
    rows: int
    data_digest: str
    #: The resolved recipe.
    recipe: dict[str, Any]
    #: How the training file wrote numbers and dates: `ReadOptions` as plain values.
    conventions: dict[str, Any]
    #: "stratified", "random", "lot", "time" or "lot and time".
    split: str
    score: Score
    #: "blend", "stack" or "best".
    method: str
    #: The best trial of each learner, and every member. Losses are validation losses.
    leaderboard: list[dict[str, Any]]
    leaks: list[str]
    notes: list[str]
    misses: Misses = field(default_factory=Misses)
