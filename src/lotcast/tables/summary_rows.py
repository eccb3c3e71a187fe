"""Telling totals, statistics, limits and remarks from the rows of data around them."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.arrays import Array
from lotcast.tables.arrays import Cells, as_text, is_text
from lotcast.tables.columns import may_be_numbers
from lotcast.tables.conventions import Conventions, decimal_of
from lotcast.tables.layout import shape
from lotcast.tables.numbers import Numbers
from lotcast.tables.options import ReadOptions
from lotcast.tables.spelling import MISSING_VALUE, read_number

_EDGE_ROWS, _NEAR_ROWS, _COLUMNS = 20, 2_000, 16
#: How a row's label stands out: not at all, as a rare one, or as a word among ids or dates.
_USUAL, _RARE, _WORD = range(3)
#: Values give most such rows away, but not all, and not when there are few rows.
_KNOWN = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|总计|合計|[ul][sc]l"
    r"|(upper|lower) spec|(\w+ ){0,2}(tol|tolerance|limit)s?)[ .:+-]*",
    re.I,
)


def _digits(values: Array) -> int:
    return next((n for n in range(9) if np.all(np.round(values, n) == values)), 9)


def _oddness(cells: Cells, inner: slice, *, is_measured: bool) -> list[tuple[int, bool, str]]:
    """Per cell: how it stands out, whether it occurs once, and its text."""
    labels: list[str] = as_text(cells).fill_null("").to_pylist()
    counts = Counter(labels)
    shapes = {label: shape(label) for label in counts}
    usual, share = Counter(map(shapes.__getitem__, labels[inner])).most_common(1)[0]
    has_digits = "9" in usual and share > 0.7 * len(labels[inner])

    def level(label: str) -> int:
        is_once = counts[label] == 1
        if is_measured or label.lower() in MISSING_VALUE:  # perhaps a status, such as Bad
            return _RARE * (not label or (is_once and "9" not in shapes[label]))
        if has_digits and label and "9" not in shapes[label]:
            return _WORD
        return _RARE * (shapes[label] != usual or (is_once and "9" not in usual))

    found = {label: (level(label), count == 1, label) for label, count in counts.items()}
    return [found[label] for label in labels]


class _Rows:
    """The label and the numbers of each row."""

    def __init__(self, table: pa.Table, options: ReadOptions) -> None:
        columns, count = table.columns[:_COLUMNS], len(table)
        inner = slice(count // 4, count - count // 4)
        decimal = options.decimal or decimal_of(columns) or "."
        rules = ReadOptions.model_validate({"decimal": decimal, "missing": options.missing})
        none = pa.nulls(count, pa.float64())
        parsed = (c if not is_text(c) or may_be_numbers(c[inner]) else none for c in columns)
        read = [Numbers("").parse(cells, Conventions(rules)) for cells in parsed]
        is_numeric = [bool(np.isfinite(values[inner]).mean() > 0.3) for values in read]
        is_counter = [count > 8 and (np.diff(values[inner]) == 1).all() for values in read]
        kept = [c for c in range(len(read)) if is_numeric[c] and not is_counter[c]]
        self.numbers = np.array(read)[kept].T
        texts = [
            c
            for c, is_so in enumerate(is_numeric)
            if not is_so and 2 * columns[c].null_count < count
        ]
        judged = (_oddness(columns[c], inner, is_measured=c in kept) for c in {0, *texts[:1]})
        levels, self.is_once, self.labels = zip(*map(max, zip(*judged, strict=True)), strict=True)
        self.levels = np.array(levels)
        self.odd = self.levels > _USUAL
        # Where most labels are rare, as names are, that marks no row.
        self.marked = (self.levels == _WORD) | (self.odd & (self.odd.mean() <= 0.5))

    def chance(self, at: int, data: Array) -> float:
        """How likely a row of data is to match their statistics as well. 2 if this one does not."""
        matches, chances = [], []
        for value, column in zip(self.numbers[at], data.T, strict=True):
            if np.isfinite(value) and (count := len(column := column[np.isfinite(column)])) > 1:
                digits = max(_digits(value), min(_digits(column[:9]), 1))
                rounding = 0.51 / 10**digits + 1e-3 * column.std()
                statistics = [column.sum(), column.mean(), count, column.min(), column.max()]
                statistics += [np.median(column), column.std(ddof=1), column.std(), np.ptp(column)]
                near = np.abs(np.subtract(statistics, value)) <= rounding
                matches.append([near[0] or near[1], *near[2:]])  # a total may mix sums and means
                alike = np.count_nonzero(np.abs(column - value) <= rounding) + 0.5
                is_far = abs(value) > 3 * np.abs(column).max()
                chances.append(min(alike / count ** (1 + is_far), 1))
        if len(matches) < (1 if self.levels[at] == _WORD else min(2, max(data.shape[1], 1))):
            return 2
        best = np.array(matches)[:, np.sum(matches, axis=0).argmax()]
        # A column may fail to match, as when a cell was corrected after the report was made.
        chance = float(np.where(best, chances, 10).prod())
        return min(chance, 1) if best.mean() > 0.7 or (best.mean() >= 0.5 and chance < 0.3) else 2

    def sums_up(self, at: int, data: Array) -> bool:
        """Whether the row holds statistics of the data. The plainer its label, the surer."""
        return self.chance(at, data) <= (1e-5, 0.01 / max(self.odd.sum(), 1), 0.02)[self.levels[at]]

    def stands_apart(self, at: int, data: Array) -> bool:
        """Whether a row at the table's edge is a statistic, a limit or a remark."""
        row, label, is_word = self.numbers[at], self.labels[at], self.levels[at] == _WORD
        filled = np.flatnonzero(np.isfinite(row))
        is_named = self.odd[at] and self.is_once[at] and label
        if is_named and (_KNOWN.fullmatch(label) or (len(row) and not len(filled))):
            return bool(is_word or len(filled) or 2 * at >= len(self.labels))
        # Limits lie beyond the data. Without a word to name them, they have to come as a pair.
        beyond = np.minimum((data <= row).mean(0), (data >= row).mean(0))[filled]
        is_rare = self.levels == _RARE
        neighbours = is_rare[max(at - 1, 0) : at + 2].sum() - 1
        is_pair = is_rare[at] and neighbours and is_rare.mean() < 0.25
        if len(filled) > 1 and ((is_named and is_word) or is_pair):
            is_round = all(_digits(row[c]) < _digits(data[:9, c]) < 9 for c in filled)
            if ((beyond < 0.05).mean() > 0.7 or is_round) if is_word else not beyond.any():
                return True
        return self.chance(at, data) <= 1 if is_word else self.sums_up(at, data)


def _has_odd_edge(table: pa.Table) -> bool:
    """A quick look at the first row and the last ones, which spares most tables the rest."""
    rows, larger, has_text = [len(table) // 3, len(table) // 2, 0, -1, -2, -3], [], False
    for column, cells in enumerate(table.columns[:_COLUMNS]):
        texts = [str(cells[at].as_py() or "") for at in rows]
        sizes = np.abs(np.array([read_number(text, ".") for text in texts], float))
        is_label = bool(texts[1]) and np.isnan(sizes[1])
        if np.isfinite(sizes).all():
            larger.append(sizes[3:] > 2 * sizes[:2].min())
        elif not column or (is_label and not has_text):
            shapes, has_text = set(map(shape, texts)), is_label
            counts = (pc.sum(pc.equal(cells, cells[at])).as_py() for at in (0, -1))
            if len(shapes) > 1 or ("9" not in shapes.pop() and 1 in counts):
                return True
    return bool(larger) and np.mean(larger, axis=0).max() > 0.7


@np.errstate(all="ignore")  # an overflow only fails to match
def summary_rows(
    table: pa.Table, options: ReadOptions, *, first: bool, last: bool
) -> dict[int, str]:
    """The rows that are not data, with their labels. `first` and `last` say where the file ends."""
    # Of a long file no sum can be checked, so the rows near its end or start are enough.
    offset = 0 if first else max(len(table) - _NEAR_ROWS, 0)
    table = table if first and last else table[offset : offset + _NEAR_ROWS]
    count = table.num_rows
    if count < 3 or table.num_columns < 2 or not (first or last) or not _has_odd_edge(table):
        return {}
    rows = _Rows(table, options)
    numbers, dropped, tail = (
        rows.numbers,
        np.zeros(count, bool),
        max(count - _EDGE_ROWS, count // 2, 2),
    )
    top = min(int(rows.marked.argmin()), _EDGE_ROWS, count // 2) * (first and count > 5)
    # Limits stand above the data. The nominal values among them may look like any other row.
    data = numbers[top:][~rows.marked[top:]]
    if found := [at for at in range(top) if rows.stands_apart(at, data)]:
        dropped[:top] = (rows.levels[:top] == _WORD) | (np.arange(top) <= max(found))
    # Subtotals sum up the rows since the last of them.
    start, stop, misses = int(dropped.sum()), 0, 0
    for at in np.flatnonzero(rows.marked & ~dropped).tolist():
        follows = bool(stop) and dropped[at - 1]
        start = start if follows or not stop else int(np.flatnonzero(dropped[:at])[-1]) + 1
        if rows.sums_up(at, numbers[start : stop if follows else at]):
            dropped[at], stop, misses = True, stop if follows else at, 0
        elif (misses := misses + 1) > _EDGE_ROWS:
            break
    for at in range(tail, count) if last else ():
        data, below = numbers[:at][~dropped[:at]], range(at, count)
        if not all(
            rows.marked[b] or rows.chance(b, data) <= 1 or rows.stands_apart(b, data) for b in below
        ):
            continue
        may_lead = rows.levels[at] == _WORD or (rows.odd[at] and rows.chance(at, data) <= 1)
        leads = may_lead and any(rows.sums_up(row, data) for row in below)
        if rows.levels[at] == _WORD and not leads:  # unless a total below counts it in
            counted = numbers[: at + 1][~dropped[: at + 1]]
            leads = not any(rows.chance(row, counted) <= 1 for row in below[1:])
            leads = leads and any(rows.stands_apart(row, data) for row in below)
        if leads or rows.stands_apart(at, data):
            dropped[at:] = True
            break
    return {offset + at: rows.labels[at] for at in np.flatnonzero(dropped).tolist()}
