"""Lines and dots between two axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from markupsafe import Markup

from lotcast.core.arrays import Array
from lotcast.core.charts.drawing import COLOURS, draw, shorten, text_width

_LINE = 18
_LONGEST_LABEL = 150


@dataclass(frozen=True)
class Series:
    """The points of one line or scatter."""

    x: Sequence[float] | Array
    y: Sequence[float] | Array
    #: For the legend.
    label: str = ""
    style: Literal["line", "dots", "both", "cloud", "area"] = "line"
    colour: str | None = None


@dataclass(frozen=True)
class Axis:
    """The label, extent and number format of a chart's axis."""

    label: str
    #: Values to keep in view, beside the data.
    including: Sequence[float] = ()
    percent: bool = False
    #: Names for the positions 0, 1, 2, ... of the horizontal axis.
    categories: Sequence[str] = ()


@dataclass(frozen=True)
class _AxisScale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return float(self.start + share * (self.end - self.start))


def _limits(axis: Axis, values: list[Any]) -> tuple[float, float]:
    if axis.categories:
        return -0.5, len(axis.categories) - 0.5
    known = np.concatenate([axis.including, *values])
    known = known[np.isfinite(known)]
    low, high = (known.min(), known.max()) if len(known) else (0, 1)
    margin = 0.05 * max(high - low, 1e-9 * abs(high)) if high > low else 0.05 * abs(high) or 0.5
    return float(low - margin), float(high + margin)


def _ticks(axis: Axis, low: float, high: float, most: int) -> list[tuple[float, str]]:
    if axis.categories:
        return [(at, shorten(name, 80)) for at, name in enumerate(axis.categories)]
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * k for k in (1, 2, 5, 10, 20) if (high - low) / (power * k) <= most)
    values = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    decimals = max(-math.floor(math.log10(step * 1.01)) - 2 * axis.percent, 0)
    style = f"z.{decimals}%" if axis.percent else f"z,.{decimals}f"
    if decimals > 6 or max(-low, high) >= 1e10:
        style = f"z.{math.ceil(math.log10(max(-low, high) / step)) + 1}g"
    return [(value, format(value, style)) for value in values]


def _legend(labels: dict[str, str], width: float, top: float) -> list[dict[str, Any]]:
    entries, x, y = [], 8.0, top
    for label, colour in labels.items():
        text = shorten(label, _LONGEST_LABEL)
        if x + text_width(text) + 14 > width:
            x, y = 8.0, y + _LINE
        entries.append({"x": x, "y": y, "text": text, "colour": colour})
        x += text_width(text) + 28
    return entries


def plane(
    series: Sequence[Series],
    x: Axis,
    y: Axis,
    *,
    title: str = "",
    size: tuple[int, int] = (640, 400),
    band: Sequence[float] = (),
    guide: tuple[float, float] | None = None,
) -> Markup:
    """A line or scatter chart. `band` shades a span of x; `guide` is an (intercept, slope)."""
    width, height = size
    colours = [s.colour or COLOURS[number % len(COLOURS)] for number, s in enumerate(series)]
    labels = {s.label: colour for s, colour in zip(series, colours, strict=True) if s.label}
    legend = _legend(labels, width, 42 if title else 10)
    top = legend[-1]["y"] + _LINE if legend else 40 if title else 8
    x_limits, y_limits = _limits(x, [s.x for s in series]), _limits(y, [s.y for s in series])
    y_ticks = _ticks(y, *y_limits, height // 45)
    left, right = 35 + max(text_width(text) for _, text in y_ticks), width - 14
    x_ticks = _ticks(x, *x_limits, width // 55)
    widest = max(text_width(text) for _, text in x_ticks)
    slanted = widest + 6 > (right - left) / len(x_ticks)
    bottom = height - 42 - (0.5 * widest if slanted else 0)
    across, up = _AxisScale(*x_limits, left, right), _AxisScale(*y_limits, bottom, top)

    drawn = [
        {
            "points": [
                (across(a), up(b)) for a, b in zip(s.x, s.y, strict=True) if np.isfinite(a + b)
            ],
            "style": s.style,
            "colour": colour,
        }
        for s, colour in zip(series, colours, strict=True)
    ]
    line = [(across(end), up(guide[0] + guide[1] * end)) for end in x_limits] if guide else []
    return draw(
        "plane",
        title=title,
        width=width,
        height=height,
        box={"left": left, "right": right, "top": top, "bottom": bottom},
        x_label=x.label,
        y_label=y.label,
        x_ticks=[(across(value), text) for value, text in x_ticks],
        y_ticks=[(up(value), text) for value, text in y_ticks],
        slanted=slanted,
        band=[float(np.clip(across(value), left, right)) for value in band],
        guide=line,
        legend=legend,
        series=drawn,
    )
