"""Telling totals, statistics, limits and remarks from the rows of data around them.

A row gives itself away by its numbers. The less its label stands out, the surer they have to be.
"""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.arrays import Array
from lotcast.tables.arrays import Cells, as_mask, as_text, is_text
from lotcast.tables.columns import may_be_numbers
from lotcast.tables.conventions import Conventions, decimal_of
from lotcast.tables.layout import shape
from lotcast.tables.numbers import Numbers
from lotcast.tables.options import ReadOptions
from lotcast.tables.spelling import MISSING_VALUE, is_number, read_number

_EDGE_ROWS, _NEAR_ROWS, _COLUMNS = 20, 2_000, 16
#: How a row's label stands out: not at all, as a rare one, or as a word among ids or dates.
_USUAL, _RARE, _WORD = range(3)
#: Values give most such rows away, but not all, and not when there are few rows.
_KNOWN = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|总计|合計|[ul][sc]l"
    r"|(upper|lower) spec|(\w+ ){0,2}(tol|tolerance|limit)s?)[ .:+-]*",
    re.I,
)


@np.errstate(all="ignore")  # an overflow only fails to match
def summary_rows(
    table: pa.Table, options: ReadOptions, *, first: bool, last: bool
) -> dict[int, str]:
    """The rows that are not data, with their labels. `first` and `last` say where the file ends."""
    # Of a long file no sum can be checked, so the rows near its end or start are enough.
    offset = 0 if first else max(len(table) - _NEAR_ROWS, 0)
    table = table if first and last else table[offset : offset + _NEAR_ROWS]
    columns, count = table.columns[:_COLUMNS], len(table)
    if count < 3 or len(columns) < 2 or not (first or last) or not _is_suspect(columns, options):
        return {}
    rows, order = _Rows(columns, options), np.arange(count)
    if first and count > 5:
        top = min(int(rows.marked.argmin()), _EDGE_ROWS, count // 2)
        rows.drop_edge(order[top:][~rows.marked[top:]], order[:top][::-1])
    rows.drop_subtotals(order[rows.kept])
    if last and (rows.odd[-1] or _nears_sum_or_mean(rows.numbers)):
        tail = max(count - _EDGE_ROWS, count // 2, 2)
        rows.drop_edge(order[:tail], order[tail:])
    rows.drop_subtotals(order[rows.kept][::-1])
    if rows.numbers.shape[1] > 1:  # titles of sections and pages
        rows.kept &= (rows.levels < _WORD) | np.isfinite(rows.numbers).any(axis=1)
    return {offset + at: rows.labels[at] for at in order[~rows.kept].tolist()}


def _is_suspect(columns: list[Cells], options: ReadOptions) -> bool:
    """A quick look at the labels, or else at a few numbers, which spares most tables the rest."""
    half = len(columns[0]) // 2
    middle = [str(cells[half].as_py() or "") for cells in columns]
    numeric = [cells for cells, cell in zip(columns, middle, strict=True) if is_number(cell)]
    labels = [c for c, cell in enumerate(middle) if cell and not is_number(cell)]
    # A serial number or a time stamp, which no row of data lacks.
    keys = [c for c in labels if "9" in shape(middle[c]) and _is_once(columns[c], half)][:1]
    judged = {0, *labels[:1], *keys}
    if columns[0].null_count > _EDGE_ROWS and (read_number(middle[0], ".") or 0) % 1:
        judged.remove(0)  # a measurement with gaps
    for cells in (columns[c] for c in judged):
        texts = (str(cells[at].as_py() or "") for at in (half, 0, -1, -2, -3))
        shapes = {"9" if is_number(text) else shape(text) for text in texts}
        if len(shapes) > 1 or ("9" not in shapes.pop() and _is_once(cells, 0, -1)):
            return True
    if keys or not numeric:
        return any(columns[c].null_count for c in keys)
    return _nears_sum_or_mean(_numbers(numeric[-4:], options))


def _nears_sum_or_mean(numbers: Array) -> bool:
    """Whether one of the last rows is, in most columns, near the sum or mean of those above it."""
    known, edge = np.isfinite(numbers), slice(-min(_EDGE_ROWS, len(numbers) - 1), None)
    values = np.where(known, numbers, 0)
    sums, counts = (each.cumsum(axis=0)[:-1][edge] for each in (values, known))
    means, half = sums / counts, len(numbers) // 2
    spread = (abs(values - means[0]) * known)[:half].mean(axis=0)
    gaps = np.fmin(abs(numbers[edge] - sums), abs(numbers[edge] - means))
    return bool(((gaps <= spread / 8).sum(axis=1) > 0.7 * numbers.shape[1]).any())


def _is_once(cells: Cells, *rows: int) -> bool:
    return any(pc.sum(pc.equal(cells, cells[at])).as_py() == 1 for at in rows)


def _numbers(columns: list[Cells], options: ReadOptions) -> Array:
    """The cells as a matrix of numbers, with NaN for all others."""
    count = len(columns[0])
    decimal = options.decimal or decimal_of(c[-10:] for c in columns) or decimal_of(columns)
    rules = ReadOptions.model_validate({"decimal": decimal or ".", "missing": options.missing})
    numbers = np.full((count, len(columns)), np.nan)
    for c, cells in enumerate(columns):
        if not is_text(cells) or may_be_numbers(cells[count // 4 : count - count // 4]):
            numbers[:, c] = Numbers("").parse(cells, Conventions(rules))
    return numbers


def _decimals(rows: Array) -> Array:
    """Per column, how many decimals its numbers have, up to 9."""
    scales = 10.0 ** np.arange(9)[:, None, None]
    is_longer = np.abs(np.rint(rows * scales) / scales - rows) > 0
    return np.asarray(is_longer.any(axis=1).cumprod(axis=0).sum(axis=0))


def _oddness(cells: Cells, inner: slice, *, is_measured: bool) -> list[tuple[int, bool, str]]:
    """Per cell: how it stands out, whether it occurs once, and its text."""
    labels: list[str] = as_text(cells).fill_null("").to_pylist()
    counts, sample = Counter(labels), labels[inner][:: len(labels) // 400 + 1]
    usual, share = Counter(map(shape, sample)).most_common(1)[0]
    is_coded = "9" in usual and share > 0.7 * len(sample)

    def level(label: str) -> int:
        is_once, has_digits = counts[label] == 1, any(map(str.isdecimal, label))
        if is_measured or label.lower() in MISSING_VALUE:  # perhaps a status, such as Bad
            return _RARE * (not label or (is_once and not has_digits))
        if is_coded and not has_digits:
            return _WORD
        return _RARE * (shape(label) != usual or (is_once and "9" not in usual))

    found = {label: (level(label), count == 1, label) for label, count in counts.items()}
    return [found[label] for label in labels]


class _Rows:
    """The label and the numbers of each row, and which rows are still taken for data."""

    def __init__(self, columns: list[Cells], options: ReadOptions) -> None:
        numbers, count = _numbers(columns, options), len(columns[0])
        inner = slice(count // 4, count - count // 4)
        is_numeric = np.isfinite(numbers[inner]).mean(axis=0) > 0.3
        is_counter = (np.diff(numbers[inner], axis=0) == 1).all(axis=0) & (count > 8)
        is_measured = is_numeric & ~is_counter
        self.numbers, self.kept = numbers[:, is_measured], np.ones(count, bool)
        texts = [c for c, x in enumerate(columns) if not is_numeric[c] and 2 * x.null_count < count]
        judged = (_oddness(columns[c], inner, is_measured=is_measured[c]) for c in {0, *texts[:1]})
        levels, is_once, self.labels = zip(*map(max, zip(*judged, strict=True)), strict=True)
        self.levels = np.array(levels)
        for c in texts[1:]:  # a subtotal may name its lot, yet it has no time
            lacks_digits = ~as_mask(pc.match_substring_regex(as_text(columns[c]), r"\d"))
            if lacks_digits.mean() < 0.4:
                self.levels = np.maximum(self.levels, _RARE * lacks_digits)
        self.odd = self.levels > _USUAL
        self.is_named = self.odd & is_once & np.array(self.labels, object).astype(bool)
        # Where most labels are rare, as names are, that marks no row.
        self.marked = (self.levels == _WORD) | (self.odd & (self.odd.mean() <= 0.5))

    def drop_subtotals(self, order: Array) -> None:
        """Drop the rows that sum up those since the last such row, going in this order."""
        group, start, misses = order[:0], 0, 0
        for at in np.flatnonzero(self.marked[order]).tolist():
            if at > start:  # else it follows a subtotal, and is about the same rows
                group = order[start:at]
            if self._sums_up(order[at], self.numbers[group]):
                self.kept[order[at]], start, misses = False, at + 1, 0
            elif (misses := misses + 1) > _EDGE_ROWS:
                break

    def drop_edge(self, inner: Array, edge: Array) -> None:
        """Go outward along the `edge` rows, and drop them from where the data ends."""
        for at in range(len(edge)):
            before = np.append(inner, edge[:at])
            if self._ends_data(edge[at], edge[at:], self.numbers[before[self.kept[before]]]):
                self.kept[edge[at:]] = False
                return

    def _ends_data(self, row: int, block: Array, data: Array) -> bool:
        """Whether the block that starts with `row` is all statistics, limits or remarks."""
        others = block[~self.marked[block]]
        if not all(self._chance(b, data) <= 1 or self._stands_apart(b, data) for b in others):
            return False
        is_word = self.levels[row] == _WORD
        may_lead = is_word or (self.odd[row] and self._chance(row, data) <= 1)
        if may_lead and any(self._sums_up(b, data) for b in block):
            return True
        # A nominal value looks like data, but goes with its limits, unless a total counts it in.
        with_row = np.vstack([data, self.numbers[row]])
        is_doubtful = is_word and not any(self._chance(b, with_row) <= 1 for b in block[1:])
        return any(self._stands_apart(b, data) for b in (block if is_doubtful else [row]))

    def _stands_apart(self, at: int, data: Array) -> bool:
        """Whether a row at the table's edge is a statistic, a limit or a remark."""
        row, label, is_word = self.numbers[at], self.labels[at], self.levels[at] == _WORD
        filled = np.flatnonzero(np.isfinite(row))
        if self.is_named[at] and (_KNOWN.fullmatch(label) or (len(row) and not len(filled))):
            return bool(is_word or len(filled) or 2 * at >= len(self.labels))
        # Limits lie beyond the data or are round. Without a word, they have to come as a pair.
        beyond = np.minimum((data <= row).mean(0), (data >= row).mean(0))[filled]
        is_rare = self.levels == _RARE
        is_pair = is_rare[at] and is_rare[max(at - 1, 0) : at + 2].sum() > 1
        if len(filled) > 1 and is_pair and is_rare.mean() < 0.25 and not beyond.any():
            return True
        if len(filled) > 1 and self.is_named[at] and is_word:
            ours, theirs = _decimals(row[None, filled]), _decimals(data[:9, filled])
            is_rounder = (ours < theirs)[(theirs > 0) & (theirs < 9)]
            if (beyond < 0.05).mean() > 0.7 or (len(is_rounder) > 1 and is_rounder.all()):
                return True
        return self._chance(at, data) <= 1 if is_word else self._sums_up(at, data)

    def _sums_up(self, at: int, data: Array) -> bool:
        """Whether the row holds statistics of the data, and not by chance."""
        allowed = {_USUAL: 1e-5, _RARE: 0.01 / max(self.odd.sum(), 1), _WORD: 0.02}
        return bool(self._chance(at, data) <= allowed[self.levels[at]])

    def _chance(self, at: int, data: Array) -> float:
        """How likely a row of data is to match their statistics as well. 2 if this one does not."""
        counts = np.isfinite(data).sum(axis=0)
        used = np.isfinite(self.numbers[at]) & (counts > 1)
        if used.sum() < (1 if self.levels[at] == _WORD else min(2, max(len(used), 1))):
            return 2
        row, count, data = self.numbers[at, used], counts[used], data[:, used]
        total, std = np.nansum(data, axis=0), np.nanstd(data, axis=0)
        ordered = np.sort(data, axis=0)  # gaps come last
        ranks = np.array([0 * count, (count - 1) // 2, count // 2, count - 1])
        low, lower_median, upper_median, high = np.take_along_axis(ordered, ranks, axis=0)
        statistics = [total, total / count, count, low, high, (lower_median + upper_median) / 2]
        statistics += [std * np.sqrt(count / (count - 1)), std, high - low]
        decimals = np.maximum(_decimals(row[None]), np.minimum(_decimals(data[:9]), 1))
        rounding = 0.51 / 10.0**decimals + 1e-3 * std
        matches = np.abs(statistics - row) <= rounding
        matches[0] |= matches[1]  # a total may mix sums and means
        best = matches[matches.sum(axis=1).argmax()]
        alike = (np.abs(data - row) <= rounding).sum(axis=0) + 0.5
        is_far = np.abs(row) > 3 * np.maximum(-low, high)
        chances = np.minimum(alike / count ** (1 + is_far), 1)
        if not self.is_named[at]:  # an experiment's centre point is the mean of a few levels
            levels = (np.diff(ordered, axis=0) > 0).sum(axis=0) + 1
            chances[~is_far & (levels <= np.minimum(5, count // 2))] = 1
        # A column may fail to match, as when a cell was corrected after the report was made.
        chance = float(np.where(best, chances, 10).prod())
        return min(chance, 1) if best.mean() > 0.7 or (best.mean() >= 0.5 and chance < 0.3) else 2
