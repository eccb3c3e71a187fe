"""The shapes of trees, at two bits a split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array
from lotcast.storage import stored
from lotcast.trees.packing import narrow, starts


@stored("forest-structure")
@dataclass(eq=False)
class Structure:
    """The shapes of trees, whose splits and leaves are numbered level by level, left to right.

    In that order it is enough to know which children are splits. A symmetric tree asks every row
    the same questions: it is kept as a chain of them, and answer `i` is bit `i` of the leaf.
    """

    split_counts: Array
    symmetric: Array
    #: `forks`, eight to a byte.
    packed_forks: Array

    @classmethod
    def of_nodes(cls, roots: Array, left: Array, right: Array) -> tuple["Structure", Array, Array]:
        """From linked nodes (`left` is negative at a leaf); also the split and leaf nodes."""
        levels, owners = [roots], [narrow(np.arange(len(roots)))]
        while len(levels[-1]):
            forks = left[levels[-1]] >= 0
            parents = levels[-1][forks]
            levels.append(np.stack([left[parents], right[parents]], axis=1).ravel())
            owners.append(np.repeat(owners[-1][forks], 2))
        trees = np.concatenate(owners)
        order = np.argsort(trees, kind="stable")
        nodes = np.concatenate(levels)[order]
        forks = left[nodes] >= 0
        split_counts = narrow(np.bincount(trees) // 2)
        packed = np.packbits(forks[order >= len(roots)])
        return cls(split_counts, np.zeros(len(roots), bool), packed), nodes[forks], nodes[~forks]

    @classmethod
    def of_trees(cls, sizes: Array, left: Array, right: Array) -> tuple["Structure", Array, Array]:
        """As `of_nodes`, for trees end to end that each number their nodes from the root."""
        first = np.repeat(starts(sizes), sizes)
        return cls.of_nodes(starts(sizes), np.where(left < 0, -1, left + first), right + first)

    @classmethod
    def of_symmetric(cls, depths: Array) -> "Structure":
        forks = np.tile([True, False], (depths.sum(), 1))
        forks[np.cumsum(depths)[depths > 0] - 1] = False
        return cls(narrow(depths), np.ones(len(depths), bool), np.packbits(forks))

    @classmethod
    def joined(cls, parts: Sequence["Structure"]) -> "Structure":
        return cls(
            np.concatenate([part.split_counts for part in parts]),
            np.concatenate([part.symmetric for part in parts]),
            np.packbits(np.concatenate([part.forks for part in parts])),
        )

    @property
    def forks(self) -> Array:
        """For each split, whether its left and its right child are splits too."""
        count = 2 * int(self.split_counts.sum())
        return np.unpackbits(self.packed_forks, count=count).view(bool).reshape(-1, 2)

    @property
    def leaf_counts(self) -> Array:
        splits = self.split_counts.astype(np.int64)
        return np.where(self.symmetric, 1 << (splits * self.symmetric), splits + 1)
