"""A sum of decision trees, in the form in which it is saved."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError
from lotcast.storage import stored
from lotcast.trees.conditions import Conditions
from lotcast.trees.layout import KernelArrays, lay_out
from lotcast.trees.packing import expanded, narrow, pool_rows, starts
from lotcast.trees.structure import Structure


@stored("forest")
@dataclass(eq=False)
class Forest:
    """A weighted sum of trees. Splits and leaves are listed in the order of `structure`."""

    feature_count: int
    structure: Structure
    conditions: Conditions
    #: The condition of each split; None if each has its own.
    split_conditions: Array | None
    #: float32, with one column or one for every output.
    leaves: Array
    #: The row of `leaves` for each leaf; None if each has its own.
    leaf_rows: Array | None
    #: For each tree, the first output that it adds to and the factor on its leaves.
    tree_outputs: Array
    tree_weights: Array
    bias: Array

    def predict(self, features: Matrix) -> Array:
        """The bias plus the leaves reached, as float64 rows by outputs. No link is applied."""
        from lotcast.trees.scoring import score

        features = np.asarray(features, np.float32)
        if features.ndim != 2 or features.shape[1] != self.feature_count:
            raise UserError(
                f"These trees take rows of {self.feature_count} features, not an array of shape "
                f"{features.shape}. Pass the columns that they were trained on."
            )
        return score(self._layout, features)

    @staticmethod
    def average(forests: Sequence["Forest"]) -> "Forest":
        """One forest that predicts the mean of these."""
        if len({(forest.feature_count, len(forest.bias)) for forest in forests}) != 1:
            raise UserError("Average one or more forests with the same features and outputs.")
        width = max(forest.leaves.shape[1] for forest in forests)
        forests = [forest._widened(width) for forest in forests]
        conditions = [forest.conditions for forest in forests]
        leaves = [forest.leaves for forest in forests]
        split_conditions = _joined([forest.split_conditions for forest in forests], conditions)
        leaf_rows = _joined([forest.leaf_rows for forest in forests], leaves)
        return Forest(
            forests[0].feature_count,
            Structure.joined([forest.structure for forest in forests]),
            *Conditions.joined(conditions).pool(split_conditions),
            *pool_rows(np.concatenate(leaves), leaf_rows),
            tree_outputs=np.concatenate([forest.tree_outputs for forest in forests]),
            tree_weights=np.concatenate([forest.tree_weights for forest in forests]) / len(forests),
            bias=np.mean([forest.bias for forest in forests], axis=0),
        )

    def _widened(self, width: int) -> "Forest":
        if self.leaves.shape[1] == width:
            return self
        values = self.leaves[expanded(self.leaf_rows, len(self.leaves))]
        outputs = np.repeat(self.tree_outputs, self.structure.leaf_counts)
        leaves = values * np.eye(width, dtype=np.float32)[outputs]
        return replace(self, leaves=leaves, leaf_rows=None, tree_outputs=0 * self.tree_outputs)

    @cached_property
    def _layout(self) -> KernelArrays:
        return lay_out(self)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _joined(indexes: Sequence[Array | None], tables: Sequence[Array | Conditions]) -> Array:
    """Indexes into separate tables, as one index into the tables end to end."""
    sizes = np.array([len(table) for table in tables])
    parts = zip(indexes, sizes, starts(sizes), strict=True)
    return np.concatenate([expanded(index, size) + first for index, size, first in parts])


def assemble(
    feature_count: int,
    structure: Structure,
    conditions: Conditions,
    split_conditions: Array,
    leaves: Array,
    bias: Array,
    tree_outputs: Array | None = None,
    tree_weights: Array | None = None,
) -> Forest:
    """A compact forest from a converter's arrays. `leaves` has a row for each leaf, in order."""
    trees = len(structure.split_counts)
    return Forest(
        feature_count,
        structure,
        *conditions.pool(split_conditions),
        *pool_rows(np.ascontiguousarray(leaves, np.float32), np.arange(len(leaves))),
        tree_outputs=narrow(np.zeros(trees) if tree_outputs is None else tree_outputs),
        tree_weights=np.ones(trees) if tree_weights is None else tree_weights,
        bias=bias.astype(np.float64),
    )


def warm_up() -> None:
    """Load the compiled scorer, or compile it if this is its first use."""
    import lotcast.trees.scoring  # noqa: F401
