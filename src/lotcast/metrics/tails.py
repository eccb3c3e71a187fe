"""How large a heavy-tailed target's RMSE may be, given the rare rows that a table lacks."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.metrics.losses import row_losses
from lotcast.metrics.scores import LabelledPredictions

#: The slope of a tail of squares is about 1 for normal values, and 1.7 for Student's t with 3
#: degrees of freedom. From this slope on, a resampled interval is mostly too low.
_HEAVY = 2.0
_TAIL_ROWS, _FARTHEST_ROWS, _FEWEST_ROWS = 100, 25, 20
#: The tail is extrapolated no further than to this multiple of the measured RMSE.
_MOST_GROWTH = 4.0


def heavy_tail_rmse(predictions: LabelledPredictions) -> float | None:
    """The upper end of the RMSE's interval, if the target and its errors both have a heavy tail.

    The largest squared errors are replaced by a log-normal tail that is two standard errors
    steeper than theirs.
    """
    from scipy.special import log_ndtr

    truth, losses = predictions.truth, np.sort(row_losses(predictions.truth, predictions.predicted))
    if len(truth) < _FEWEST_ROWS:
        return None
    count = min(len(truth) // 4, _TAIL_ROWS)
    slope, start = _tail(losses, count)
    # Only the farthest rows tell a tail that goes on from a second cluster of values.
    farthest, _ = _tail(np.sort(np.square(truth - np.median(truth))), min(count, _FARTHEST_ROWS))
    if min(slope, farthest) < _HEAVY:
        return None
    slope *= 1 + 2 / np.sqrt(count)
    tail = np.log(losses[-count]) - slope * start + slope**2 / 2 + log_ndtr(slope - start)
    tail = np.exp(min(tail, np.log(_MOST_GROWTH**2 * losses.mean())))
    return float(np.sqrt(losses[:-count].sum() / len(losses) + tail))


def _tail(ascending: Array, count: int) -> tuple[float, float]:
    """The slope of the largest values' logarithms on their normal scores, and the first score."""
    from scipy.special import ndtri

    scores = -ndtri((np.arange(count, 0, -1) - 0.5) / len(ascending))
    if not ascending[-count] > 0:
        return 0.0, scores[0]
    excess = np.log(ascending[-count:] / ascending[-count])
    return excess.sum() / (scores - scores[0]).sum(), scores[0]
