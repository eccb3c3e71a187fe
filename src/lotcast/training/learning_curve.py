"""Allow for the rows that the shipped model learns from, and the scored fits did not."""

from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Predictions, Rows
from lotcast.core.dataset import Dataset
from lotcast.metrics.losses import signed_errors
from lotcast.metrics.scores import Metric
from lotcast.models.card import Score
from lotcast.models.ensemble import Ensemble
from lotcast.training.ingestion.folds import Split

_REPREDICTED_ROWS = 1_000
#: Folds learn from each other's rows, so their errors scatter this much more than a bootstrap's.
_FOLD_DEPENDENCE = 1.3


def model_share(
    data: Dataset, split: Split, ensemble: Ensemble, rows: Rows, unseen: Predictions
) -> float:
    """Roughly how much of the squared error is the model's own, rather than the process's noise.

    From leverage: how much better than `unseen` the split's ensemble predicts the rows it learnt.
    """
    learnt = np.flatnonzero(np.isin(rows, split.train))
    if not len(learnt):
        return 0.0
    learnt = learnt[:: len(learnt) // _REPREDICTED_ROWS + 1]
    truth, seen = data.target[rows[learnt]], ensemble.predict(data.features[rows[learnt]])
    after, before = (np.linalg.norm(signed_errors(truth, p)) for p in (seen, unseen[learnt]))
    ratio = after / (before or 1)
    leverage = max(1 - float(ratio), 0)
    # A rule of thumb, from boosted trees on simulations whose noise is known.
    return min(leverage * (0.2 + leverage), 0.9)


def for_shipped_model(score: Score, metric: Metric, gain: float) -> Score:
    """A cross-validated score, with an interval that holds the score of a fit on all rows.

    The further rows may save the share `gain` of the loss, as far as the model has any skill.
    Only the interval's better end gets that credit, so that the score itself never flatters.
    """
    reach = _FOLD_DEPENDENCE * (np.array(score.interval) - score.value)
    ends = np.clip(score.value + reach, *metric.bounds)
    if np.isfinite(perfect := metric.perfect) and score.baseline != perfect:
        skill = max(1 - (score.value - perfect) / (score.baseline - perfect), 0)
        better = int(metric.higher_is_better)
        ends[better] += gain * skill * (perfect - ends[better])
    return replace(score, interval=ends.tolist())
