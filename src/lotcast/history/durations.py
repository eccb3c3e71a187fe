"""Spans of time as users write and read them."""

import re

from lotcast.core.errors import UserError

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "min": 60, "s": 1}
_SPELLINGS = {"w": "w|weeks?", "d": "d|days?", "h": "h|hrs?|hours?", "min": "mins?|minutes?"} | {
    "s": "s|secs?|seconds?"
}


def parse_duration(text: str, setting: str, has_dates: bool) -> float:
    """Seconds if the time column holds dates, and otherwise a number in the column's own unit."""
    parsed = re.fullmatch(r"(\d+(?:\.\d*)?|\.\d+) *([a-z]*)", text.strip().lower())
    units = [u for u, spelt in _SPELLINGS.items() if parsed and re.fullmatch(spelt, parsed[2])]
    if parsed is None or (parsed[2] and not units):
        raise UserError(
            f"{setting} is {text!r}, which is no duration. Write it as 30s, 10min, 2h or 7d, or "
            "as a plain number if the time column holds numbers."
        )
    if units and not has_dates:
        raise UserError(
            f"{setting} is {text!r}, and the time column holds plain numbers. "
            "Give it as a number in that column's own unit."
        )
    if has_dates and not units and float(parsed[1]):
        raise UserError(f"{setting} is {text!r}. Add its unit: s, min, h or d, as in {parsed[1]}h.")
    return float(parsed[1]) * (_SECONDS[units[0]] if units else 1)


def format_duration(span: float, has_dates: bool) -> str:
    """The span as `parse_duration` reads it, in the largest unit that it fills twice."""
    if not has_dates:
        return f"{span:.4g}"
    unit = next((u for u, size in _SECONDS.items() if span >= 2 * size and u != "w"), "s")
    return f"{span / _SECONDS[unit]:.3g}{unit}"
