"""Results go to standard output, and everything else to standard error."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from lotcast.models.segments import SegmentScore

_SEGMENT_ROWS = 20


def note(*lines: str) -> None:
    """Print lines to standard error."""
    for line in lines:
        print(line, file=sys.stderr)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def finish(as_json: bool, result: dict[str, Any], *lines: str) -> None:
    """Print the result for a program, or the lines for a person."""
    print(json.dumps(_finite(result)) if as_json else "\n".join(lines))


def fail(message: str, status: int) -> NoReturn:
    """Print an error, also as JSON under --json, and exit with `status`."""
    note(f"Error: {message}")
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    sys.exit(status)


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """An aligned table as plain text."""
    from rich.cells import cell_len

    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)


def score_line(metric: str, score: float, interval: Sequence[float], baseline: float) -> str:
    """A score with its interval and the baseline, in words."""
    return (
        f"{metric} {score:.5g} (95% interval {interval[0]:.5g} to {interval[1]:.5g}); "
        f"naive baseline {baseline:.5g}"
    )


def segment_lines(segments: "Sequence[SegmentScore]", metric: str) -> list[str]:
    """A table of the largest segments' scores and drivers, if there are segments."""
    rows = [
        (
            segment.name,
            segment.rows,
            segment.score,
            segment.baseline,
            ", ".join([*segment.drivers][:3]),
        )
        for segment in segments[:_SEGMENT_ROWS]
    ]
    drivers = "drivers" if any(segment.drivers for segment in segments) else ""
    return [columns(("segment", "rows", metric, "baseline", drivers), rows), ""] if rows else []
