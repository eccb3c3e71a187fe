"""Finding where a table starts below an instrument's settings, before its separator is known."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from lotcast.tables.layout import HEAD_ROWS, MOST_HEADER_ROWS, shape
from lotcast.tables.options import ReadOptions

_MOST_LINES, _FEW_ROWS = 20_000, 10


def preamble_length(lines: Sequence[str], options: ReadOptions) -> int:
    """How many lines come before the table and its titles.

    The table starts at a line of words that spans the lines below it, where those are unlike the
    lines above, and these are not a longer table themselves.
    """
    if options.header_row or options.header is False:
        return (options.header_row or 1) - 1
    lines = lines[:_MOST_LINES]
    last = "".join(lines[-_FEW_ROWS:])
    end = next((marks for marks in (r"[\t;|]", ",") if len(re.findall(marks, last)) > 3), " +")
    value = re.compile(rf'(?:^|{end})[" <>+-]*\d')

    def cells(line: str) -> list[str]:
        return [cell for cell in map(str.strip, re.split(end, line)) if cell]

    def usual(part: Sequence[str]) -> tuple[int, int, str]:
        """The values, the cells and the first cell's shape that most of these lines have."""
        sample = [line for line in part[:: len(part) // 20 + 1] if cells(line)]
        kinds = ((len(value.findall(s)), len(cells(s)), shape(cells(s)[0])) for s in sample)
        return next(iter(Counter(kinds).most_common(1)), ((0, 0, ""), 0))[0]

    widths = {len(cells(line)) for line in (*lines[:2], *lines[-3:-1])}
    if len(widths) == 1 and widths.pop() > 3 and not value.search(lines[0]):
        return 0
    found, top, widest, width = 0, 0, 0, 0
    for at, (line, following) in enumerate(pairwise(lines)):
        if value.search(line):
            top, widest, width = at + 1, max(widest, width), 0
            continue
        width = max(width, len(set(cells(line))))
        if not value.search(following) or not (width > max(widest, 1) or width == 2):
            continue
        above, below = usual(lines[found : top or at]), usual(lines[at + 1 : at + 40])
        left = len(lines) - at
        is_table = above[0] > 1 and at - found > left and (widest >= above[1] or left < _FEW_ROWS)
        if not top:  # a long run of words, unless they are the table's own first rows
            usual_widths = above[1], len(cells(lines[0]))
            is_new = at > HEAD_ROWS // 4 and len(cells(line)) not in usual_widths
        elif width > widest:
            is_new = above != below or (top < at and width >= below[1])
        else:  # two columns of numbers below a list of settings
            is_new = above[0] < below[0] == below[1] == 2
        if is_new and not is_table and 2 * width > below[1]:
            found = max(top, at - MOST_HEADER_ROWS)
    return found
