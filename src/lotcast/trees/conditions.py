"""The questions that splits ask of a row. A row that meets the condition goes right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array
from lotcast.storage import stored
from lotcast.trees.packing import distinct, narrow, ranges, scramble, starts

# Bits of `Conditions.kinds`.
MISSING_RIGHT = 1
ZERO_IS_MISSING = 2
CATEGORY = 4
KINDS = 8

#: Under ZERO_IS_MISSING, values up to this size count as zero, as in LightGBM.
NEAR_ZERO = float(np.float32(1e-35))


@stored("forest-conditions")
@dataclass(eq=False)
class Conditions:
    """Split conditions, each `value > threshold`. A CATEGORY is also met by its set's members."""

    features: Array
    kinds: Array
    thresholds: Array
    #: One size for each CATEGORY condition; `members` holds their sets end to end.
    set_sizes: Array
    members: Array

    @classmethod
    def of(
        cls,
        features: Array,
        kinds: Array,
        thresholds: Array,
        set_sizes: Array | None = None,
        members: Array | None = None,
    ) -> "Conditions":
        """Narrow the types. Thresholds round down, so float32 values compare as they did."""
        largest = np.finfo(np.float32).max
        exact = np.clip(thresholds, -largest, largest)
        rounded = exact.astype(np.float32)
        rounded = np.where(rounded > exact, np.nextafter(rounded, -largest), rounded)
        sets = [np.zeros(0) if part is None else part for part in (set_sizes, members)]
        return cls(narrow(features), kinds.astype(np.uint8), rounded, *map(narrow, sets))

    @classmethod
    def joined(cls, parts: Sequence["Conditions"]) -> "Conditions":
        return cls(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.features, self.kinds, self.thresholds, self.set_sizes, self.members

    @property
    def categorical(self) -> Array:
        return self.kinds >= CATEGORY

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, index: Array) -> "Conditions":
        categorical = self.categorical
        sets = (np.cumsum(categorical) - 1)[index[categorical[index]]]
        sizes = self.set_sizes[sets]
        members = self.members[ranges(starts(self.set_sizes)[sets], sizes)]
        return Conditions(
            self.features[index], self.kinds[index], self.thresholds[index], sizes, members
        )

    def pool(self, index: Array) -> tuple["Conditions", Array | None]:
        """`take(index)`, as distinct conditions and an index where most of them repeat."""
        examples, places = distinct(self._hashes())
        if 2 * len(examples) <= len(index):
            pooled = self.take(examples)
            if all(map(np.array_equal, pooled.take(places).arrays, self.arrays)):
                return pooled, narrow(places)[index]
        return self.take(index), None

    def _hashes(self) -> Array:
        # A numeric condition is its own hash, so the pooled ones sort by feature.
        hashes: Array = (self.features.astype(np.uint64) * KINDS + self.kinds) << 32
        hashes |= self.thresholds.view(np.uint32)
        running = np.cumulative_sum(scramble(self.members), include_initial=True)
        firsts = starts(self.set_sizes)
        hashes[self.categorical] += running[firsts + self.set_sizes] - running[firsts]
        return hashes
