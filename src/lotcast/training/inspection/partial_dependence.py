"""The average prediction as one driver moves, and its direction in words."""

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.models.applicability_domain import ApplicabilityDomain
from lotcast.models.ensemble import Ensemble
from lotcast.models.findings import Curve
from lotcast.models.perturbation import Swap, predict_swapped
from lotcast.models.preprocessing import Preprocessor
from lotcast.models.target import Target
from lotcast.models.wording import class_name, figure

_QUANTILES = (0.01, 0.05, 0.12, 0.24, 0.37, 0.5, 0.63, 0.76, 0.88, 0.95, 0.99)
POINTS = len(_QUANTILES)
_MOST_CATEGORIES = 8
#: A turn smaller than this share of the curve's height is a wiggle.
_TURN = 0.12
NO_DIRECTION = "No single direction: it acts together with other columns, or by being missing"


def response_curve(
    ensemble: Ensemble,
    preprocessor: Preprocessor,
    domain: ApplicabilityDomain,
    group: list[int],
    rows: Matrix,
) -> Curve | None:
    """Set the group's first feature in all `rows`. The others follow as they did in training."""
    lead, name = group[0], preprocessor.sources[group[0]]
    known = domain.sample[~np.isnan(domain.sample[:, lead])][:, preprocessor.steady[group]]
    if len(np.unique(known[:, 0])) < 2 or name not in preprocessor.kinds:
        return None
    numbers = len(preprocessor.numbers)
    if numbers <= lead < numbers + len(preprocessor.categories):
        levels = preprocessor.categories[lead - numbers].levels[:_MOST_CATEGORIES]
        swaps: list[Swap] = [(group, np.array(code)) for code in range(len(levels))]
        return Curve(name, levels, predict_swapped(ensemble, rows, swaps).mean(axis=1), [])

    points = np.unique(np.quantile(known[:, 0], _QUANTILES, method="nearest"))
    if len(points) < 3:
        points = np.unique([known[:, 0].min(), *points, known[:, 0].max()])
    span = np.quantile(known[:, 0].astype(np.float64), [0, 0.05, 0.95, 1])
    if lead < numbers:
        span[[0, -1]] = domain.low[lead], domain.high[lead]
        offset = preprocessor.numbers[lead].offset
        swaps = [(group, _alongside(known, point)) for point in points]
    else:
        date = next(column for column in preprocessor.dates if column.name == name)
        name, offset, swaps = f"{name} ({date.parts[0]})", 0.0, [([lead], p) for p in points]
    predicted = predict_swapped(ensemble, rows, swaps).mean(axis=1)
    values = points.astype(np.float64) + offset
    return Curve(name, values.tolist(), predicted, (span + offset).tolist())


def _alongside(known: Matrix, point: float) -> Array:
    """The typical values of all columns where the first is `point`."""
    near = known[np.argsort(np.abs(known[:, 0] - point), kind="stable")[: len(known) // 100 + 3]]
    counts = np.count_nonzero(~np.isnan(near), axis=0)
    values = np.nansum(near, axis=0) / np.where(counts, counts, np.nan)
    values[0] = point
    return np.asarray(values)


def direction(curve: Curve | None, target: Target, effect: float) -> str:
    """`effect` is how far shuffling the driver moves a prediction, on average."""
    if curve is None or np.ptp(curve.predicted, axis=0).max() < effect:
        return NO_DIRECTION
    subject, line = _outcome(curve.predicted, target)
    more, less, most, least = (
        ("better", "worse", "best", "worst")
        if target.ordered
        else ("higher", "lower", "highest", "lowest")
    )
    height = np.ptp(line)
    top, bottom = curve.values[line.argmax()], curve.values[line.argmin()]
    if isinstance(top, str) or isinstance(bottom, str):
        order, names = np.argsort(-line), np.array(curve.values)
        top = " or ".join(names[order][line[order] >= line.max() - _TURN * height])
        bottom = " or ".join(names[order][line[order] <= line.min() + _TURN * height])
        return f"{subject} is {most} for {top}, {least} for {bottom}"
    peak = line.max() - max(line[0], line[-1]) > _TURN * height
    valley = min(line[0], line[-1]) - line.min() > _TURN * height
    width = curve.span[2] - curve.span[1]
    at_top, at_bottom = (f"near {figure(value, width)}" for value in (top, bottom))
    if peak and valley:
        return f"{subject} is {most} {at_top}, {least} {at_bottom}"
    if peak or valley:
        return f"{subject} is {most} {at_top}" if peak else f"{subject} is {least} {at_bottom}"
    return f"{subject} is {more if line[-1] > line[0] else less} at higher values"


def _outcome(predicted: Array, target: Target) -> tuple[str, Array]:
    """The one line to speak of: the value, the mean grade, or one class's chance."""
    if not target.classes:
        return target.name, predicted[:, 0]
    if target.ordered:
        return target.name, predicted @ np.arange(len(target.classes))
    shown = int(np.ptp(predicted, axis=0).argmax()) if target.positive is None else target.positive
    return f"The chance of {class_name(target, shown)}", predicted[:, shown]
