"""The whole traces of some results, in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lotcast.core.arrays import Array
from lotcast.tables import text_key

#: A channel's name, and whether it holds text.
Channel = tuple[str, bool]


@dataclass(frozen=True)
class Readings:
    """Rows of a trace source, result by result and in time order."""

    #: Where each result's rows start, and where the last one's end.
    starts: Array
    times: Array
    #: Rows by columns. Text is held as its position in `words`.
    values: Array
    #: Per row of a historian's source, which tag the last column belongs to.
    tags: Array | None
    columns: dict[Channel, int]
    tag_codes: dict[Channel, int]
    words: list[str]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def traces(self) -> Array:
        """Per row, the position of its result."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def ends(self) -> Array:
        """The time of each result's first reading, and that of its last. NaN without any."""
        has_rows, ends = np.diff(self.starts) > 0, np.full((2, len(self)), np.nan)
        ends[:, has_rows] = self.times[
            np.stack([self.starts[:-1], self.starts[1:] - 1])[:, has_rows]
        ]
        return ends

    @cached_property
    def _by_tag(self) -> tuple[Array, Array]:
        assert self.tags is not None
        narrow = self.tags.astype(np.min_scalar_type(len(self.tag_codes)))  # which sorts faster
        counts = np.bincount(narrow, minlength=len(self.tag_codes))
        return np.argsort(narrow, kind="stable"), np.r_[0, counts.cumsum()]

    def channel(self, name: str, is_text: bool = False) -> tuple[Array, Array]:
        """The rows in which a channel has a value, and those values."""
        if (column := self.columns.get((name, is_text))) is not None:
            values = np.ascontiguousarray(self.values[:, column])
            rows = np.flatnonzero(~np.isnan(values))
            return rows, values if len(rows) == len(values) else values[rows]
        if (code := self.tag_codes.get((str(text_key(name)), is_text))) is None:
            return np.zeros(0, np.intp), np.zeros(0)
        order, starts = self._by_tag
        rows = order[starts[code] : starts[code + 1]]
        return rows, self.values[rows, -1]

    def labels(self, name: str, is_text: bool) -> tuple[Array, Array, list[object]]:
        """A channel as categories: its rows, their codes, and what each code stands for."""
        rows, values = self.channel(name, is_text)
        distinct, codes = np.unique(values, return_inverse=True)
        return rows, codes, [self.words[int(v)] if is_text else v for v in distinct.tolist()]

    def resampled(self, names: list[str], points: int) -> Array:
        """Results by channels by evenly spaced times, from each trace's start to its end."""
        curves = np.full((len(self), len(names), points), np.nan)
        grids = self.ends[0][:, None] + np.ptp(self.ends, axis=0)[:, None] * np.linspace(
            0, 1, points
        )
        for position, name in enumerate(names):
            rows, values = self.channel(name)
            times, starts = self.times[rows], np.searchsorted(rows, self.starts).tolist()
            for trace in np.flatnonzero(np.diff(starts)).tolist():
                own = slice(starts[trace], starts[trace + 1])
                curves[trace, position] = np.interp(grids[trace], times[own], values[own])
        return curves
