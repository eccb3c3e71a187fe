"""Running sums per lot, in memory that grows with the lots and not with the rows."""

import math
from collections import Counter

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.models.many_keys import label_keys


class Totals:
    """Sums per lot. Rows are added in order, so the sums do not depend on the batching."""

    def __init__(self) -> None:
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._table = np.zeros((0, 0))
        self.lots = 0

    def add(self, lots: Rows, terms: dict[str, Array]) -> None:
        """Add each row's terms to its lot. The last axis of each term runs over the rows."""
        self._shapes = {name: term.shape[:-1] for name, term in terms.items()}
        values = np.concatenate([term.ravel() for term in terms.values()])
        width = len(values) // len(lots)
        self.lots = max(self.lots, int(lots.max()) + 1)
        if self.lots > len(self._table):
            grown = np.zeros((max(self.lots, len(self._table) * 3 // 2), width))
            grown.ravel()[: self._table.size] = self._table.ravel()
            self._table = grown
        np.add.at(self._table.ravel(), (lots * width + np.arange(width)[:, None]).ravel(), values)

    def sums(self) -> dict[str, Array]:
        """The sum of each term, with a last axis that runs over the lots."""
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        parts = np.split(self._table[: self.lots].T, ends[:-1])
        return {
            name: part.reshape(*shape, self.lots)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }


class LotNumbers:
    """Numbers lots in the order they first appear. The rows without one share a number."""

    def __init__(self) -> None:
        self._numbers: dict[str | None, int] = {}
        self._first_spellings: list[pd.Series] = []
        self._keys: dict[object, str | None] = {}  # a spelling keeps its lot from batch to batch

    def of(self, lots: pd.Series, table: pd.DataFrame | None = None) -> Rows:
        """The number of each row's lot. `table` may show that "a1" and "A1" are two lots."""
        codes, _ = pd.factorize(lots, use_na_sentinel=False)
        rows = np.unique(codes, return_index=True)[1]
        distinct, (labels, found) = lots.iloc[rows], label_keys(lots, table)
        known, numbering = len(self._numbers), self._numbers
        keys = map(self._keys.setdefault, distinct.tolist(), np.append(found, [None])[labels[rows]])
        numbers = np.array([numbering.setdefault(key, len(numbering)) for key in keys], np.intp)
        seen, first = np.unique(numbers, return_index=True)
        self._first_spellings.append(distinct.iloc[first[seen >= known]])
        return numbers[codes]

    @property
    def ids(self) -> pd.Series:
        """The lots in order, each as it was first written."""
        return pd.concat(self._first_spellings, ignore_index=True)

    @property
    def unnamed(self) -> int | None:
        """The number shared by the rows without a lot, if there are any."""
        return self._numbers.get(None)


class Overlap:
    """How far the lots asked for, such as shifts or orders, mix different production lots."""

    def __init__(self) -> None:
        self._numbers = LotNumbers()
        self._parts: Counter[int] = Counter()

    def add(self, lots: Rows, production_lots: pd.Series) -> None:
        """Count each row under its requested lot and its production lot."""
        cells, parts = np.unique(lots << 32 | self._numbers.of(production_lots), return_counts=True)
        self._parts.update(dict(zip(cells.tolist(), parts.tolist(), strict=True)))

    def same_lot(self, sizes: Array) -> Array | float:
        """Per lot, the share of its pairs of parts that were made in one production lot."""
        if not self._parts:
            return 1.0
        cells, parts = np.array(list(self._parts.items())).T
        pairs = np.bincount(cells >> 32, parts * (parts - 1.0), len(sizes))
        return np.asarray(pairs / np.maximum(sizes * (sizes - 1.0), 1))
