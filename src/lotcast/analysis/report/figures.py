"""The report's charts, sized to be read on a phone."""

import numpy as np
from markupsafe import Markup

from lotcast.core.charts import Axis, Series, plane
from lotcast.core.charts.drawing import COLOURS
from lotcast.models.findings import Checks, Curve, Findings, Overlay, OverTime
from lotcast.models.model import FittedModel
from lotcast.models.target import Target
from lotcast.models.wording import class_name

_SIZE = (360, 270)
_MOST_LINES = 6
_SPANS = {"Days": 86_400, "Hours": 3_600, "Minutes": 60}
#: From the worst grade to the best.
_GRADE_COLOURS = ("#b2182b", "#e08214", "#c9a227", "#1b9e77", "#56b4e9", "#2563a8")


def class_colours(target: Target, checks: Checks) -> dict[int, str]:
    """A colour per class position: a scale for grades, and a highlight for the positive class."""
    count = len(checks.classes)
    if target.ordered and count <= len(_GRADE_COLOURS):
        shades = np.linspace(0, len(_GRADE_COLOURS) - 1, count).round().astype(int)
        return {c: _GRADE_COLOURS[shade] for c, shade in zip(checks.classes, shades, strict=True)}
    if target.positive is not None:
        return {c: COLOURS[0] if c == target.positive else "#c3cad4" for c in checks.classes}
    return {c: COLOURS[number % len(COLOURS)] for number, c in enumerate(checks.classes)}


def calibration(checks: Checks, target: Target) -> Markup:
    """Plot how often a class happened against the probability stated for it."""
    stated, happened = checks.pairs.T
    ends = (0, checks.pairs.max())
    asked = (
        "the likeliest class" if target.positive is None else class_name(target, target.positive)
    )
    return plane(
        [Series(stated, happened, style="both")],
        Axis(f"Stated chance of {asked}", ends, percent=True),
        Axis("How often it happened", ends, percent=True),
        size=_SIZE,
        guide=(0, 1),
    )


def predicted_against_true(checks: Checks, target: Target) -> Markup:
    """Plot the held-out rows' true values against their predictions."""
    predicted, truth = checks.pairs.T
    ends = (checks.pairs.min(), checks.pairs.max())
    x, y = Axis(f"Predicted {target.name}", ends), Axis(f"True {target.name}", ends)
    return plane([Series(predicted, truth, style="cloud")], x, y, size=_SIZE, guide=(0, 1))


def residuals(
    checks: Checks, target: Target, size: tuple[int, int] = _SIZE, title: str = ""
) -> Markup:
    """Plot the held-out rows' errors against their predictions."""
    predicted, truth = checks.pairs.T
    x, y = Axis(f"Predicted {target.name}"), Axis("True less predicted")
    errors = Series(predicted, truth - predicted, style="cloud")
    return plane([errors], x, y, title=title, size=size, guide=(0, 0))


def response_curve(curve: Curve, findings: Findings, target: Target) -> Markup:
    """Plot a driver's partial dependence, on a vertical axis that all the drivers share."""
    checks = findings.checks
    if target.positive is not None:
        shown, label = [target.positive], f"Chance of {class_name(target, target.positive)}"
    elif target.classes:
        commonest = np.argsort(checks.overall.actual)[::-1][:_MOST_LINES]
        shown, label = sorted(checks.classes[index] for index in commonest), "Chance"
    else:
        shown, label = [0], f"Predicted {target.name}"
    heights = np.vstack([d.curve.predicted[:, shown] for d in findings.drivers if d.curve])
    ends = (0 if target.classes else heights.min(), heights.max())
    names = [] if curve.span else list(map(str, curve.values))
    x = np.arange(len(names)) if names else np.array(curve.values)
    colours = class_colours(target, checks)
    series = [
        Series(
            x,
            curve.predicted[:, output],
            str(target.classes[output]) if len(shown) > 1 else "",
            "dots" if names else "both",
            colours.get(output),
        )
        for output in shown
    ]
    return plane(
        series,
        Axis(curve.axis, categories=names),
        Axis(label, ends, percent=bool(target.classes)),
        size=_SIZE,
        band=curve.span[1:3],
    )


def over_time(rows: OverTime, model: FittedModel, size: tuple[int, int] = (720, 320)) -> Markup:
    """Plot successive rows' measured and predicted values, with the band of their intervals."""
    x, label, target = rows.times, str(model.roles.time), model.target
    if model.reference.is_dated:
        unit, seconds = _time_unit(np.ptp(x))
        start = np.datetime_as_string(np.datetime64(int(x[0]), "s"), "m").replace("T", " ")
        x, label = (x - x[0]) / seconds, f"{unit} since {start}"
    series = [
        Series(x, rows.measured, "Measured", "cloud", "#111827"),
        Series(x, rows.predicted, "Predicted", "line", COLOURS[0]),
    ]
    if rows.band is not None:
        outline = np.r_[x, x[::-1]], np.r_[rows.band[0], rows.band[1][::-1]]
        series.insert(0, Series(*outline, "90% interval", "area", "#cfe0f3"))
    y = Axis(target.name)
    if rows.shown_class is not None:
        y = Axis(f"Chance of {class_name(target, rows.shown_class)}", (0, 1), percent=True)
    return plane(series, Axis(label), y, size=size)


def overlay(traces: Overlay) -> Markup:
    """Plot one channel's traces of the best and the worst results, from their starts."""
    shares = np.linspace(0, 1, traces.curves.shape[2])
    clock, unit = traces.clock, 1
    if clock == "Seconds":
        clock, unit = _time_unit(traces.durations.max())
    series = [
        Series(shares * duration / unit, curve, traces.labels[group], colour=colour)
        for group, colour in enumerate((_GRADE_COLOURS[-1], _GRADE_COLOURS[1]))
        for duration, curve in zip(traces.durations[group], traces.curves[group], strict=True)
    ]
    return plane(series, Axis(f"{clock} since the start"), Axis(traces.channel), size=_SIZE)


def _time_unit(seconds: float) -> tuple[str, int]:
    return next((span for span in _SPANS.items() if seconds >= 3 * span[1]), ("Seconds", 1))


def ink(colour: str) -> str:
    """The colour for text on a background."""
    brightness = np.dot(list(bytes.fromhex(colour[1:])), (0.3, 0.59, 0.11))
    return "#111827" if brightness > 135 else "#fff"
