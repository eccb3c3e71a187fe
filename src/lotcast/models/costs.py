"""What a pass/fail decision costs, and how often it goes wrong either way."""

from typing import TYPE_CHECKING

from lotcast.core.arrays import Array
from lotcast.metrics.scores import LabelledPredictions
from lotcast.metrics.uncertainty import rate_interval
from lotcast.models.acceptance import Costs
from lotcast.models.target import Target

if TYPE_CHECKING:
    from lotcast.models.model import FittedModel

_WORDS = {"escape_rate": "of bad parts escape", "false_reject_rate": "of good parts are rejected"}


def part_costs(costs: Costs, is_bad: Array, is_rejected: Array) -> Array:
    """Per part, the cost of the decision: that of an escape, of a false reject, or zero."""
    return costs.escape * (is_bad & ~is_rejected) + costs.false_reject * (is_rejected & ~is_bad)


def cost_scores(
    costs: Costs, target: Target, predictions: LabelledPredictions, units: Array
) -> dict[str, float]:
    """The share of bad parts that escape, of good parts rejected, and the mean cost per part.

    Each share has a 95% interval, under its name with `_lower` and `_upper`.
    """
    bad = costs.bad_class(target)
    is_bad, is_rejected = predictions.truth == bad, predictions.chosen == bad
    is_wrong, rates = is_bad != is_rejected, {}
    for name, parts in (("escape_rate", is_bad), ("false_reject_rate", ~is_bad)):
        if parts.any():
            rates[name] = float(is_wrong[parts].mean())
            interval = rate_interval(is_wrong[parts], units[parts])
            rates[f"{name}_lower"], rates[f"{name}_upper"] = interval
    return rates | {"cost_per_part": float(part_costs(costs, is_bad, is_rejected).mean())}


def _in_words(name: str, scores: dict[str, float]) -> str:
    words = f"{scores[name]:.1%} {_WORDS[name]}"
    if f"{name}_lower" not in scores:
        return words
    return f"{words} (95% interval {scores[f'{name}_lower']:.1%} to {scores[f'{name}_upper']:.1%})"


def describe_decision(model: "FittedModel", scores: dict[str, float]) -> list[str]:
    """A sentence on `cost_scores`, if the model has costs."""
    if model.costs is None or (threshold := model.ensemble.threshold) is None:
        return []
    label = str(model.target.classes[threshold.positive])
    shown = [_in_words(name, scores) for name in _WORDS if name in scores]
    return [
        f"A part is rejected once its chance of {label!r} reaches {threshold.probability:.3g}. "
        f"Then {' and '.join(shown)}, at a cost of {scores['cost_per_part']:.4g} per part."
    ]
