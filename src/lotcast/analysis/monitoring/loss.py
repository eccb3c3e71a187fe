"""Whether a model errs more on new labelled rows than it did on its held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from lotcast.metrics.scores import METRICS, LabelledPredictions
from lotcast.models.model import FittedModel
from lotcast.models.monitoring.reference import LossReference, errors

#: The part of the 5% of false alarms that this test may raise.
FALSE_ALARMS = 0.01
_SMALLEST_RISE = 1.05


@dataclass(frozen=True)
class LossCheck:
    """The result of comparing the loss on new rows with the held-out loss."""

    rows: int
    metric: str
    score: float
    held_out_score: float
    #: The new rows' log loss or absolute error, over that of the held-out rows.
    error_ratio: float
    p_value: float
    worse: bool


def check_loss(
    model: FittedModel, usual: LossReference, predictions: LabelledPredictions, crowding: float
) -> LossCheck:
    """Test whether the errors on new rows are clearly larger than the held-out ones."""
    losses, held_out = errors(predictions), model.card.score
    # A perfect model's errors are rounding, and a ratio of those means nothing.
    floor = 1e-3 if model.target.classes else 1e-6 * float(np.abs(predictions.truth).mean())
    before, now = (max(mean, floor, 1e-300) for mean in (usual.mean, float(losses.mean())))
    # Errors scatter in proportion to their mean, so the test is on the ratio's logarithm.
    scatter = max(usual.deviation / before, float(losses.std()) / now, 0.1)
    counts = (usual.independent_rows, usual.dependence.independent(len(losses) / crowding))
    error = scatter * np.sqrt(sum(1 / count for count in counts))
    rise = now / before / usual.allowance
    p_value = float(stdtr(usual.dependence.freedom, -np.log(rise) / error))
    return LossCheck(
        rows=len(losses),
        metric=held_out.metric,
        score=METRICS[held_out.metric](predictions),
        held_out_score=held_out.value,
        error_ratio=now / before,
        p_value=p_value,
        worse=p_value < FALSE_ALARMS and rise >= _SMALLEST_RISE,
    )
