"""Find steps in traces that name none: a left-to-right hidden Markov model, trained by Viterbi.

Curves are arrays of traces by channels by `POINTS`. A cut is the first point of a step.
"""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array
from lotcast.storage import stored

POINTS = 200
_MOST_STEPS, _FEWEST_POINTS, _ROUNDS = 8, 6, 6
#: A step must explain this share of a trace's variance, and this many times what noise would.
_LEAST_GAIN, _BEYOND_NOISE = 0.01, 25


def _features(curves: Array) -> Array:
    """Each channel's level, and then each one's rate of change."""
    padded = np.pad(curves, ((0, 0), (0, 0), (2, 2)), "edge")
    return np.concatenate([curves, padded[..., 4:] - padded[..., :-4]], axis=1)


@stored("step template")
@dataclass(frozen=True)
class Template:
    """How the channels run in each step."""

    #: Steps by features.
    centres: Array
    spreads: Array

    def cuts(self, curves: Array) -> Array:
        """Where each step but the first most likely starts, as traces by cuts."""
        features, points, entries = _features(curves), np.arange(POINTS + 1), []
        best = np.tile(np.where(points, np.inf, 0), (len(features), 1))
        for centre, spread in zip(self.centres[..., None], self.spreads[..., None], strict=True):
            # Student's t, so that a spike does not move a step.
            costs = 2.5 * np.log1p(np.square((features - centre) / spread) / 4) + np.log(spread)
            totals = np.pad(np.nansum(costs, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
            entries.append(best - totals)
            cheapest = np.minimum.accumulate(entries[-1], axis=1)[:, :-1]
            best = totals + np.pad(cheapest, ((0, 0), (1, 0)), constant_values=np.inf)
        cuts = [np.full(len(features), POINTS)]
        for entry in entries[:0:-1]:
            cuts.append(np.where(points < cuts[-1][:, None], entry, np.inf).argmin(axis=1))
        return np.column_stack(cuts[:0:-1])


def fit_template(curves: Array) -> Template | None:
    """Cut a typical trace into straight stretches, and learn those from all. None if it has one."""
    size = curves.std(axis=(0, 2))
    scaled = curves / size[:, None]
    typical = scaled[np.abs(scaled - np.median(scaled, axis=0)).sum(axis=(1, 2)).argmin()]
    if not (first := _straight_stretches(typical)):
        return None
    # Across a few points, since a short trace is interpolated between its readings.
    bends = curves[..., 8:] - 2 * curves[..., 4:-4] + curves[..., :-8]
    noise = np.maximum(0.6 * np.median(np.abs(bends), axis=(0, 2)), 0.01 * size)
    features, cuts = _features(curves).transpose(0, 2, 1), np.tile(first, (len(curves), 1))
    for _ in range(_ROUNDS):
        steps = (np.arange(POINTS) >= cuts[..., None]).sum(axis=1)
        parts = [features[steps == step] for step in range(len(first) + 1)]
        centres = np.array([np.median(part, axis=0) for part in parts])
        spreads = np.array(
            [np.abs(p - c).mean(axis=0) for p, c in zip(parts, centres, strict=True)]
        )
        template = Template(centres, np.maximum(1.25 * spreads, np.tile(noise, 2)))
        cuts = template.cuts(curves)
    return template


def _straight_stretches(curve: Array) -> list[int]:
    """One trace's best cuts, by dynamic programming. More are taken while they clearly help."""
    errors = _line_errors(curve - curve.mean(axis=1, keepdims=True))
    least, origins = errors[0], list[Array]()
    least_gain = _LEAST_GAIN * curve.var(axis=1).sum() * POINTS
    while len(origins) < _MOST_STEPS - 1:
        totals = least[:, None] + errors
        better = totals.min(axis=0)
        if least[-1] - better[-1] <= max(least_gain, _BEYOND_NOISE * better[-1] / curve.size):
            break
        least = better
        origins.append(totals.argmin(axis=0))
    cuts = [POINTS]
    for origin in origins[::-1]:
        cuts.append(int(origin[cuts[-1]]))
    return cuts[:0:-1]


def _line_errors(curve: Array) -> Array:
    """The squared error of straight lines from each point up to each later one."""
    sums = np.cumsum([curve, curve * np.arange(POINTS), np.square(curve)], axis=2)
    sums = np.pad(sums, ((0, 0), (0, 0), (1, 0)))
    total, moment, squares = sums[:, :, None, :] - sums[:, :, :, None]
    first, last = np.indices((POINTS + 1, POINTS + 1))
    count = np.maximum(last - first, 2)
    tilt = moment - total * (first + last - 1) / 2
    errors = squares - total**2 / count - 12 * tilt**2 / (count * (count**2 - 1))
    return np.where(last - first >= _FEWEST_POINTS, errors.sum(axis=0), np.inf)
