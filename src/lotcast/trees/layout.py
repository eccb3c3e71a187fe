"""A forest unpacked into the arrays that the kernel reads."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np

from lotcast.core.arrays import Array
from lotcast.trees.checks import check, require
from lotcast.trees.conditions import CATEGORY, KINDS, MISSING_RIGHT, ZERO_IS_MISSING, Conditions
from lotcast.trees.packing import expanded, narrow, starts

if TYPE_CHECKING:
    from lotcast.trees.forest import Forest

#: A sweep numbers leaves with one byte. Larger trees are walked.
SWEPT_LEAVES = 256
MISSING_CODE = -1
#: float32 cannot tell larger codes apart.
LARGEST_CODE = 2**24

COLUMN = np.dtype([("feature", "u4"), ("fill", "f4"), ("zero_is_missing", "u4")])
CUT = np.dtype([("column", "u4"), ("threshold", "f4")])
#: The codes above `low`, up to and including `high`.
CODE = np.dtype([("column", "u4"), ("low", "f4"), ("high", "f4"), ("first", "u4"), ("end", "u4")])
#: A child is a split, or `~leaf`.
NODE = np.dtype([("column", "u4"), ("threshold", "f4"), ("children", "i4", 2)])
#: A child is a leaf of the tree, or SWEPT_LEAVES plus a split of the tree.
MERGE = np.dtype([("mask", "u4"), ("left", "u2"), ("right", "u2")])
TREE = np.dtype(
    [("weight", "f8")]
    + [(name, "i4") for name in ("first_split", "splits", "first_leaf", "output", "symmetric")],
    align=True,
)


class KernelArrays(NamedTuple):
    """A forest as flat arrays, annotated with their types for the kernel's signature.

    A mask holds one condition's answers for a block of rows. There is one for each category set,
    then one that stays empty, then one for each cut.
    """

    #: A feature as some splits see it, with a stand-in that sends missing values their way.
    columns: Annotated[Array, COLUMN]
    #: The numeric conditions of the swept trees.
    cuts: Annotated[Array, CUT]
    #: Each category in use, with the range of `code_sets` that lists the sets it is in.
    codes: Annotated[Array, CODE]
    code_sets: Annotated[Array, np.uint32]
    #: Each split, for a walk and for a sweep.
    nodes: Annotated[Array, NODE]
    merges: Annotated[Array, MERGE]
    #: The swept trees come first.
    trees: Annotated[Array, TREE]
    leaves: Annotated[Array, np.float32]
    #: Only for leaves with several values; single values are listed leaf by leaf.
    leaf_rows: Annotated[Array, np.uint32]
    bias: Annotated[Array, np.float64]
    leaf_width: int
    set_count: int
    swept_trees: int


def lay_out(forest: "Forest") -> KernelArrays:
    """Check a forest, and unpack it for the kernel."""
    check(forest)
    structure, conditions = forest.structure, forest.conditions
    split_counts, leaf_counts = structure.split_counts, structure.leaf_counts
    trees = _records(
        TREE,
        forest.tree_weights,
        starts(split_counts),
        split_counts,
        starts(leaf_counts),
        forest.tree_outputs,
        structure.symmetric,
    )
    swept = leaf_counts <= SWEPT_LEAVES
    asked = expanded(forest.split_conditions, len(conditions))
    columns, condition_columns = _columns(conditions)
    categorical, set_count = conditions.categorical, len(conditions.set_sizes)

    is_cut = np.zeros(len(conditions), bool)
    is_cut[asked[np.repeat(swept, split_counts)]] = True
    is_cut &= ~categorical
    masks = np.full(len(conditions), set_count, np.uint32)
    masks[categorical] = np.arange(set_count)
    masks[is_cut] = set_count + 1 + np.arange(is_cut.sum())

    thresholds = conditions.thresholds
    links, slots = _children(structure.forks, trees)
    leaves, width = forest.leaves, forest.leaves.shape[1]
    leaf_rows = expanded(forest.leaf_rows, len(leaves))
    if width == 1:
        leaves, leaf_rows = leaves[leaf_rows], leaf_rows[:0]
    return KernelArrays(
        columns,
        _records(CUT, condition_columns[is_cut], thresholds[is_cut]),
        *_codes(conditions, condition_columns[categorical]),
        nodes=_records(NODE, condition_columns[asked], thresholds[asked], links),
        merges=_records(MERGE, masks[asked], *slots.T),
        trees=np.concatenate([trees[swept], trees[~swept]], dtype=TREE),
        leaves=leaves.flatten(),
        leaf_rows=leaf_rows.astype(np.uint32),
        bias=forest.bias.copy(),
        leaf_width=width,
        set_count=set_count,
        swept_trees=int(swept.sum()),
    )


def _records(dtype: np.dtype[np.void], *fields: Array) -> Array:
    records = np.empty(len(fields[0]), dtype)
    for name, values in zip(dtype.names or (), fields, strict=True):
        records[name] = values
    return records


def _columns(conditions: Conditions) -> tuple[Array, Array]:
    """The columns in use, and the column of each condition."""
    keys = conditions.features.astype(np.intp) * KINDS
    keys += np.where(conditions.categorical, CATEGORY, conditions.kinds)
    used = np.bincount(keys) > 0
    features, kinds = np.divmod(np.flatnonzero(used), KINDS)
    fills = np.select(
        [kinds == CATEGORY, kinds & MISSING_RIGHT > 0], [MISSING_CODE, np.inf], -np.inf
    )
    columns = _records(COLUMN, features, fills, kinds & ZERO_IS_MISSING)
    return columns, (np.cumsum(used, dtype=np.int32) - 1)[keys]


def _codes(conditions: Conditions, set_columns: Array) -> tuple[Array, Array]:
    """Turn sets of codes into codes with their sets, so that absent codes cost nothing."""
    thresholds = conditions.thresholds[conditions.categorical]
    with_missing = np.flatnonzero(conditions.kinds[conditions.categorical] & MISSING_RIGHT)
    open_ended = np.flatnonzero((thresholds >= 0) & (thresholds < LARGEST_CODE))
    owners = np.repeat(np.arange(len(set_columns)), conditions.set_sizes)
    sets = np.concatenate([with_missing, owners, open_ended]).astype(np.uint32)
    # An even key is one code, and the odd key after it is all the codes above.
    keys = np.concatenate(
        [
            np.zeros_like(with_missing),
            2 * (conditions.members.astype(np.int64) - MISSING_CODE),
            2 * (thresholds[open_ended].astype(np.int64) - MISSING_CODE) + 1,
        ]
    )
    keys, columns = narrow(keys), narrow(set_columns)[sets]
    order = np.lexsort((keys, columns))
    keys, columns = keys[order], columns[order]
    changes = (keys[1:] != keys[:-1]) | (columns[1:] != columns[:-1])
    bounds = np.flatnonzero(np.r_[True, changes, len(keys) > 0])
    firsts = bounds[:-1]
    codes, is_open = np.divmod(keys[firsts].astype(np.int64) + 2 * MISSING_CODE, 2)
    lows, highs = np.where(is_open, codes, codes - 1), np.where(is_open, np.inf, codes)
    return _records(CODE, columns[firsts], lows, highs, firsts, bounds[1:]), sets[order]


def _children(forks: Array, trees: Array) -> tuple[Array, Array]:
    """Each split's two children, numbered as in NODE and as in MERGE."""

    def by_split(values: Array) -> Array:
        return np.repeat(values.astype(np.int32), trees["splits"])[:, None]

    # Every split but a root is a child once, so counting forks numbers them.
    fork_counts = np.maximum(trees["splits"] - 1, 0)
    splits = np.cumsum(forks, dtype=np.int32).reshape(-1, 2) - by_split(starts(fork_counts))
    first_split = by_split(trees["first_split"])
    places = np.arange(forks.size, dtype=np.int32).reshape(-1, 2) - 2 * first_split
    branching = trees["splits"] > 0
    lasts = (trees["first_split"] + fork_counts)[branching]
    require(
        np.array_equal(splits[lasts, 1], fork_counts[branching])
        and not (forks & (2 * splits <= places)).any(),
        "branches",
    )
    leaves = places - splits
    links = np.where(forks, splits + first_split, ~(leaves + by_split(trees["first_leaf"])))
    return links, np.where(forks, splits + SWEPT_LEAVES, leaves)
