"""Markdown for the two UIs, in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence

from lotcast.metrics.scores import METRICS


def escape(text: str) -> str:
    """The text with all that could be markup spelt as character references."""
    marks = r"[\\`*\[\]<>&|~#\n@$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table of plain text."""
    lines = [header, ["---"] * len(header), *([escape(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def direction(metric: str) -> str:
    """Which way a score improves, in words."""
    return f"{'higher' if METRICS[metric].higher_is_better else 'lower'} is better"
