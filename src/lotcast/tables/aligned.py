"""Text whose columns are lined up with spaces, and whose cells may hold spaces or be blank."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable

import numpy as np

from lotcast.tables.layout import HEAD_ROWS, is_value
from lotcast.tables.spelling import is_number

_WORD = re.compile(r"\S+")


def aligner(head: str, separator: str) -> Callable[[str], str] | None:
    """A function that puts `separator` between the cells of a line. None if any space will do."""
    lines = [line for line in head.expandtabs().split("\n", HEAD_ROWS)[:-1] if line.strip(" -=+")]
    body, above = lines[len(lines) // 2 :], lines[: len(lines) // 2]
    worded = [line for line in above if "  " in line and not any(map(is_value, line.split()))]
    if not worded or '"' in head:
        return None
    header = max(worded, key=lambda line: len(re.split("  +", line.strip())))
    usual, count = Counter(len(line.split()) for line in body).most_common(1)[0]
    has_index = header.startswith(" " * (body[0].index(first := body[0].split()[0]) + len(first)))
    names = len(header.split()), len(header.lstrip("#").split())
    is_regular = usual in names and count >= len(body) - 2
    if is_regular and not (has_index or re.search(r"\d \d+:", body[0])):
        return None
    width = max(map(len, [header, *body]))
    ink = np.array([list(line.ljust(width)) for line in [header, *body]]) != " "
    named, filled = ink[0], ink[1:].mean(0) > 0.1
    spans = np.flatnonzero(np.diff(named | filled, prepend=False, append=False)).reshape(-1, 2)
    # A word that only the header or only the rows have belongs to a column one space away.
    kinds = [(named[start:end].any(), filled[start:end].any()) for start, end in spans]
    gaps, cuts = [*(spans[1:, 0] - spans[:-1, 1]), 2], list[float]()
    for at, gap in enumerate(gaps[:-1]):
        starts_column = not at or (cuts and cuts[-1] > spans[at - 1, 1])
        joins = starts_column and not all(kinds[at])
        if gap > 1 or not (joins or (not all(kinds[at + 1]) and gaps[at + 1] > 1)):
            cuts.append(spans[at, 1] + gap / 2)
    titles = set(lines[: lines.index(header)])

    def split(line: str) -> list[str]:
        cells = [""] * (len(cuts) + 1)
        for word in _WORD.finditer(line.expandtabs()):
            cells[bisect(cuts, sum(word.span()) / 2)] += f"{word[0]} "
        return cells if line.strip() and line not in titles else [line]

    if any(sum(map(is_number, cell.split())) > 1 for cell in split(body[0])):
        return None
    return lambda line: separator.join(split(line))
