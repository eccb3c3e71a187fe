"""What the user asks of a recommendation."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True, kw_only=True)
class RecommendationRequest:
    """The keywords of `Model.recommend`. Exactly one of the first five sets the goal."""

    maximize: bool = False
    minimize: bool = False
    aim: float | None = None
    grade: object = None
    in_spec: bool = False
    #: Names and globs of the columns to set. By default, all that are not fixed.
    vary: str | list[str] = field(default_factory=list)
    fix: dict[str, Any] = field(default_factory=dict)
    #: Per column: the least and greatest value, either of which may be None, or the categories.
    bounds: dict[str, Any] = field(default_factory=dict)
    steps: dict[str, Any] = field(default_factory=dict)
    #: The settings to change as little as possible: a record, or a table of one row.
    current: dict[str, Any] | pd.DataFrame | str | Path | None = None
    #: With `current`, the result to reach: a value, a distance from the aim, or a chance.
    enough: float | None = None
    candidates: int = 3
