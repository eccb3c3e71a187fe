"""Whether a version may become the champion."""

from dataclasses import dataclass

from lotcast.held_out import HeldOut
from lotcast.metrics import METRICS
from lotcast.model import Model
from lotcast.training.intake import leak_warning
from lotcast.uncertainty import advantage

_DOUBT = 0.01


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str


def judge_first(model: Model, held_out: HeldOut) -> Decision:
    """Without a champion, a version must clearly beat the naive baseline."""
    if model.card.leaks:
        return Decision(False, leak_warning(model.card.leaks))
    metric = METRICS[model.card.score.metric]
    gain = advantage(metric, held_out.predictions, held_out.baseline, held_out.units)
    if gain.bound(_DOUBT) > 0:
        return Decision(True, "It clearly beats the naive baseline.")
    return Decision(False, "It does not clearly beat the naive baseline.")
