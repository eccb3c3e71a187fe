"""The kernel checks no bounds, so a forest's arrays must agree before it sees them."""

from typing import TYPE_CHECKING

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.trees.conditions import KINDS

if TYPE_CHECKING:
    from lotcast.trees.forest import Forest

#: Keeps every position in the layout within an int32.
MOST_ITEMS = 2**29
DEEPEST_SYMMETRIC = 24


def require(holds: object, part: str) -> None:
    """Unless `holds`, raise a UserError that names the damaged part of the forest."""
    if not holds:
        raise UserError(
            f"The model's trees are damaged: their {part} do not fit together. "
            "Restore the model from a copy, or train it again."
        )


def _is_array(array: object, dtype: type, dimensions: int = 1) -> bool:
    return isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == dimensions


def _is_index(array: Array, limit: int = MOST_ITEMS) -> bool:
    unsigned = any(_is_array(array, dtype) for dtype in (np.uint8, np.uint16, np.uint32))
    return unsigned and (not len(array) or int(array.max()) < limit)


def _picks(index: Array | None, count: int, available: int) -> bool:
    if index is None:
        return count == available
    return _is_index(index, available) and len(index) == count


def check(forest: "Forest") -> None:
    """Check types, lengths and ranges. The links are checked as they are laid out."""
    structure, conditions, leaves = forest.structure, forest.conditions, forest.leaves
    require(
        _is_index(structure.split_counts)
        and _is_array(structure.symmetric, bool)
        and _is_array(structure.packed_forks, np.uint8)
        and len(structure.symmetric) == len(structure.split_counts)
        and _is_index(structure.split_counts[structure.symmetric], DEEPEST_SYMMETRIC + 1)
        and len(structure.packed_forks) == (int(structure.split_counts.sum()) + 3) // 4
        and structure.leaf_counts.sum() < MOST_ITEMS,
        "sizes",
    )
    require(
        _is_index(conditions.features, forest.feature_count)
        and _is_index(conditions.kinds, KINDS)
        and _is_array(conditions.thresholds, np.float32)
        and len(conditions.features) == len(conditions.thresholds) == len(conditions)
        and _is_index(conditions.set_sizes)
        and _is_index(conditions.members)
        and len(conditions.set_sizes) == conditions.categorical.sum()
        and len(conditions.members) == conditions.set_sizes.sum()
        and _picks(forest.split_conditions, structure.split_counts.sum(), len(conditions)),
        "splits",
    )
    require(
        _is_array(leaves, np.float32, 2)
        and _is_array(forest.bias, np.float64)
        and _is_array(forest.tree_weights, np.float64)
        and leaves.shape[1] > 0
        and _picks(forest.leaf_rows, structure.leaf_counts.sum(), len(leaves))
        and _is_index(forest.tree_outputs, len(forest.bias) - leaves.shape[1] + 1)
        and len(forest.tree_outputs) == len(forest.tree_weights) == len(structure.symmetric),
        "leaves",
    )
