"""Telling totals, statistics, limits and remarks from the rows of data around them."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.arrays import Array
from lotcast.tables.arrays import as_text
from lotcast.tables.conventions import Conventions, decimal_of
from lotcast.tables.layout import shape
from lotcast.tables.numbers import Numbers
from lotcast.tables.options import ReadOptions
from lotcast.tables.spelling import MISSING_VALUE, read_number

_EDGE_ROWS, _COLUMNS, _CHANCE = 20, 16, 0.01
#: Values give most such rows away, but not all, and not when there are few rows.
_KNOWN = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|总计|合計|[ul][sc]l"
    r"|(upper|lower) .*|.*\b(tol|tolerance|limit)s?\b.*):?",
    re.I,
)


def _digits(values: Array) -> int:
    return next((n for n in range(9) if np.all(np.round(values, n) == values)), 9)


class _Rows:
    """The label and the numbers of each row, and which rows look unlike the others."""

    def __init__(self, table: pa.Table, options: ReadOptions) -> None:
        columns = table.columns[:_COLUMNS]
        texts = [as_text(cells) for cells in columns[:3]]
        self.labels: list[str] = pc.coalesce(*texts).fill_null("").to_pylist()
        shapes, counts = list(map(shape, self.labels)), Counter(self.labels)
        inner = slice(len(shapes) // 4, -(len(shapes) // 4) or None)
        usual, share = Counter(shapes[inner]).most_common(1)[0]
        self.unique = np.array([counts[label] == 1 for label in self.labels])
        # A word where the other rows have ids, dates or numbers.
        self.worded = np.array(["9" not in each for each in shapes]) & ("9" in usual)
        self.worded &= [label.lower() not in MISSING_VALUE for label in self.labels]
        self.worded &= share > 0.7 * len(shapes[inner])
        self.unlike = (np.array(shapes) != usual) | (self.unique & ("9" not in usual))
        decimal = options.decimal or decimal_of(columns) or "."
        rules = ReadOptions.model_validate({"decimal": decimal, "missing": options.missing})
        read = (Numbers("").parse(cells, Conventions(rules)) for cells in columns)
        kept = [values for values in read if np.isfinite(values[inner]).mean() > 0.3]
        self.numbers = np.array(kept).reshape(len(kept), len(shapes)).T
        # A sum needs no label.
        larger = np.abs(self.numbers) > 2 * np.nanmedian(np.abs(self.numbers[inner]), axis=0)
        self.odd = self.unlike | (larger.sum(1) > max(len(kept) / 2, 1))
        self.odd |= np.asarray(texts[0].is_null()) & (4 * texts[0].null_count < len(shapes))

    def chance(self, at: int, data: Array) -> float:
        """How likely a row of data is to match their statistics as well. 2 if this one does not."""
        chances = []
        for value, column in zip(self.numbers[at], data.T, strict=True):
            if np.isfinite(value) and len(column := column[np.isfinite(column)]) > 1:
                digits = max(_digits(value), min(_digits(column[:9]), 1))
                rounding = 0.51 / 10**digits + 1e-3 * column.std()
                statistics = [column.sum(), len(column), column.mean(), column.min(), column.max()]
                statistics += [np.median(column), column.std(ddof=1), column.std(), np.ptp(column)]
                near = np.abs(np.subtract(statistics, value)) <= rounding
                alike = np.count_nonzero(np.abs(column - value) <= rounding)
                share = (alike + 0.5) / len(column) if alike or not near[:2].any() else 1e-3
                chances.append(min(share, 1) if near.any() else np.nan)
        enough = len(chances) >= (1 if self.worded[at] else min(2, max(data.shape[1], 1)))
        return float(np.nanprod(chances)) if enough and np.isnan(chances).mean() < 0.3 else 2

    def sums_up(self, at: int, data: Array) -> bool:
        """Whether the row's numbers are statistics of the data, more than by chance."""
        return self.chance(at, data) <= (1 if self.worded[at] else _CHANCE / self.odd.sum())

    def stands_apart(self, at: int, data: Array) -> bool:
        """Whether a row at the table's edge is a statistic, a limit or a remark."""
        row, is_alone = self.numbers[at], self.labels[at] and self.unique[at] and self.unlike[at]
        if is_alone and (_KNOWN.fullmatch(self.labels[at]) or (len(row) and np.isnan(row).all())):
            return bool(self.worded[at] or at >= len(self.labels) / 2 or np.isfinite(row).any())
        if is_alone and self.worded[at] and (filled := np.isfinite(row).sum()) > 1:
            below, above = (data < row).mean(0), (data > row).mean(0)
            if (np.minimum(below, above)[np.isfinite(row)] < 0.05).sum() > 0.7 * filled:
                return True
        return self.sums_up(at, data)


def _has_odd_edge(table: pa.Table) -> bool:
    """A quick look at the first and the last row, which spares most tables the rest."""
    rows = [0, len(table) // 3, len(table) // 2, -1]
    labels, *others = ([str(cells[at].as_py() or "") for at in rows] for cells in table.columns[:6])
    shapes = set(map(shape, labels))
    if len(shapes) > 1 or "9" not in shapes.pop():
        edges = table.column(0).take([0, len(table) - 1]).drop_null()
        if (
            shapes
            or len(edges) < 2
            or min(pc.sum(pc.equal(table.column(0), e)).as_py() for e in edges) < 2
        ):
            return True
    sizes = np.array([[abs(read_number(cell, ".") or 0) for cell in cells] for cells in others])
    return bool(
        (sizes[:, -1] > 2 * sizes[:, 1:3].min(1)).sum() > sizes[:, 2].astype(bool).sum() / 2
    )


def summary_rows(
    table: pa.Table, options: ReadOptions, *, first: bool, last: bool
) -> dict[int, str]:
    """The rows that are not data, with their labels. `first` and `last` say where the file ends."""
    count = table.num_rows
    if count < 3 or table.num_columns < 2 or not (first or last) or not _has_odd_edge(table):
        return {}
    rows = _Rows(table, options)
    numbers, dropped = rows.numbers, np.zeros(count, bool)
    top, end = (
        min(int(np.append(odd, False).argmin()), _EDGE_ROWS) for odd in (rows.odd, rows.odd[::-1])
    )
    top, end = min(top, count // 2) * (first and count > 5), count - min(end, count - 2) * last
    # Limits stand above the data. The nominal values among them look like any other row.
    if found := [at for at in range(top) if rows.stands_apart(at, numbers[top:end])]:
        dropped[:top] = rows.worded[:top] | (np.arange(top) <= max(found))
    # Subtotals sum up the rows since the last of them.
    start, stop, misses = int(dropped.sum()), 0, 0
    for at in np.flatnonzero(rows.odd).tolist():
        if dropped[at] or (misses > _EDGE_ROWS and at < end):
            continue
        follows = bool(stop) and dropped[at - 1]
        start = start if follows or not stop else int(np.flatnonzero(dropped[:at])[-1]) + 1
        if rows.sums_up(at, numbers[start : stop if follows else at]):
            dropped[at], stop, misses = True, stop if follows else at, 0
        else:
            misses += 1
    for at in range(end, count):
        data = numbers[:at][~dropped[:at]]
        # Of a long file only the last part is at hand, so its sums only show by their size.
        is_summary = rows.sums_up if first else rows.stands_apart
        may_lead = rows.worded[at] or rows.chance(at, data) <= 1
        if rows.stands_apart(at, data) or (
            may_lead and any(is_summary(b, data) for b in range(at, count))
        ):
            dropped[at:] = True
            break
    return {at: rows.labels[at] for at in np.flatnonzero(dropped).tolist()}
