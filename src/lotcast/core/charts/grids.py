"""Charts with a labelled row per item."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from lotcast.core.arrays import Array
from lotcast.core.charts.drawing import COLOURS, draw, text_width


@dataclass(frozen=True)
class Bar:
    """One row of a bar chart."""

    label: str
    #: The bar's length, from zero up.
    value: float
    #: Written after the bar.
    text: str
    #: A smaller line under the bar.
    note: str = ""
    colour: str = COLOURS[0]


def bars(rows: Sequence[Bar], title: str) -> Markup:
    """A horizontal bar chart."""
    left = min(max(text_width(row.label) for row in rows), 260) + 24
    room = 700 - left - max(text_width(row.text) for row in rows) - 24
    return draw(
        "bars",
        title=title,
        rows=rows,
        left=left,
        scale=room / (max(row.value for row in rows) or 1),
        step=42 if any(row.note for row in rows) else 26,
    )


def matrix(cells: Array, labels: Sequence[str], title: str) -> Markup:
    """Counts, with the true class down and the predicted across. Each row is shaded on its own."""
    return draw(
        "matrix",
        title=title,
        labels=labels,
        counts=[[f"{count:,}" for count in row] for row in cells.astype(int).tolist()],
        percents=(100 * cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)).tolist(),
        margin=min(max(map(text_width, labels)), 150),
        cell=max(360 // len(labels), 52),
    )
