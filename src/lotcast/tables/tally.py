"""Counting the cells of a column that could and could not be read."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.tables.arrays import Cells

_EXAMPLES = 1_000


@dataclass
class Tally:
    """How many cells of one column could be read, and which could not."""

    name: str
    rows: int = 0
    read: int = 0
    unread: int = 0
    first_rows: dict[str, int] = field(default_factory=dict)  # of each unreadable value

    def count(self, cells: Cells, read: int, unread: NDArray[np.bool_] | None = None) -> None:
        """Record the next cells: `read` of them were read, and `unread` marks the unreadable."""
        if unread is not None and len(rows := np.flatnonzero(unread)):
            self.unread += len(rows)
            written = cells.take(rows)
            strays = pc.unique(written)[: max(_EXAMPLES - len(self.first_rows), 0)]
            for cell, at in zip(strays, pc.index_in(strays, written).to_pylist(), strict=True):
                self.first_rows.setdefault(str(cell), self.rows + int(rows[at]) + 1)
        self.read += read
        self.rows += len(cells)

    def is_rare(self, cells: int) -> bool:
        """Whether this many cells are few enough to be typing errors."""
        return cells <= max(1, self.read // 50)

    def strays(self, kind: str, most: int = 6) -> str:
        """A clause that names the unreadable cells."""
        examples = list(self.first_rows.items())
        named = ", ".join(f"{cell[:40]!r} (data row {row:,})" for cell, row in examples[:most])
        cells = f"{self.unread:,} cells that are not {kind}s"
        cells = f"a cell that is not a {kind}" if self.unread == 1 else cells
        return f"{self.name!r} has {cells}: {named}{' and others' * (len(examples) > most)}"
