"""Scores that a recipe demands of a champion, such as `floors: {recall: {Fail: 0.8}}`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from lotcast.core.errors import UserError, suggestion
from lotcast.metrics.scores import METRICS, LabelledPredictions, Metric
from lotcast.models.target import Target

Floors = Mapping[str, float | Mapping[str, float]]

_PER_CLASS = ("recall", "precision", "f1", "roc_auc")


@dataclass(frozen=True)
class _Floor:
    metric: Metric
    positive: int | None
    limit: float


def _each(floors: Floors, target: Target) -> Iterator[_Floor]:
    def suits(name: str) -> bool:
        return name in METRICS and METRICS[name].classification == bool(target.classes)

    for name, limits in floors.items():
        if not suits(name):
            raise UserError(
                f"`floors` names {name!r}, which is no metric for {target.task}. "
                f"{suggestion(name, [other for other in METRICS if suits(other)])}"
            )
        if not isinstance(limits, Mapping):
            yield _Floor(METRICS[name], target.positive, limits)
        elif name in _PER_CLASS:
            for label, limit in limits.items():
                yield _Floor(METRICS[name], target.position(label, "`floors`"), limit)
        else:
            raise UserError(f"In `floors`, {name} has no value per class. Give it one number.")


def check_floors(floors: Floors, target: Target) -> None:
    """Refuse floors that name an unknown metric or class, or that no model can reach."""
    for floor in _each(floors, target):
        best = floor.metric.perfect
        if floor.limit > best if floor.metric.higher_is_better else floor.limit < best:
            raise UserError(
                f"In `floors`, no model can reach {floor.metric.name} {floor.limit:g}. "
                "Write a share as a fraction, such as 0.8, and an error as a positive number."
            )


def missed_floor(floors: Floors, target: Target, predictions: LabelledPredictions) -> str | None:
    """A sentence on the first floor that is missed. For an error, the limit is a ceiling."""
    for floor in _each(floors, target):
        metric, what = floor.metric, floor.metric.name
        value = metric(replace(predictions, positive=floor.positive))
        if value < floor.limit if metric.higher_is_better else value > floor.limit:
            if metric.name in _PER_CLASS and floor.positive is not None:
                what += f" on {str(target.classes[floor.positive])!r}"
            side = "at least" if metric.higher_is_better else "at most"
            return f"Its {what} is {value:.4g}, and the recipe demands {side} {floor.limit:g}."
    return None
