"""The scoring loops, which Numba compiles. There are two ways to find a row's leaf.

A *sweep* answers each distinct condition once for 64 rows. It then goes up a tree through every
split, merging the children's leaf numbers by those answers: one vector operation a split.

A *walk* follows many pairs of row and tree down at once, without branches, and drops those that
have arrived. It serves large trees and batches of a few rows.

Both add the same numbers in the same order, so a row's prediction does not depend on its batch.
Indexes are cast to unsigned, which spares Numba's test for negative ones.
"""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
from numba import extending

from lotcast.core import private_api
from lotcast.core.arrays import Array, Matrix
from lotcast.trees.conditions import NEAR_ZERO
from lotcast.trees.layout import SWEPT_LEAVES, KernelArrays
from lotcast.trees.simd import SIMD_WIDTH, above, merge

#: Pairs of row and tree in one walk, and so the most rows in a block.
WALKERS = 1024
ROOT_SLOT = SWEPT_LEAVES

Function = TypeVar("Function", bound=Callable[..., Any])

_jitable: Any = extending.register_jitable
_at: Any = np.uint64
_int: Any = np.int64


def _compiled(function: Function) -> Function:
    """Let the kernel call a function, which is compiled into it."""
    _jitable(forceinline=True, **private_api.NUMBA_BARE)(function)
    return function


class KernelBuffers(NamedTuple):
    """One call's memory. A sweep and category sets both need a block of SIMD_WIDTH rows."""

    #: Column by column, `stride` apart: the block's values, and its sums.
    values: Annotated[Array, np.float32]
    totals: Annotated[Array, np.float64]
    masks: Annotated[Array, np.uint64]
    #: SIMD_WIDTH leaf numbers for each leaf of a tree, then for each split.
    slots: Annotated[Array, np.uint8]
    #: Each walker is its split, its place in `reached` and its row, in 32, 16 and 16 bits.
    walkers: Annotated[Array, np.int64]
    reached: Annotated[Array, np.int32]
    block: int
    stride: int
    swept_trees: int


@_compiled
def _answer_sets(layout: KernelArrays, work: KernelBuffers, rows: int) -> None:
    live = ~_at(0) >> _at(SIMD_WIDTH - rows if rows < SIMD_WIDTH else 0)
    for place in range(layout.set_count + 1):
        work.masks[_at(place)] = 0
    for place in range(len(layout.codes)):
        code = layout.codes[_at(place)]
        start = code.column * work.stride
        having = above(work.values, start, code.low) & ~above(work.values, start, code.high) & live
        if having:
            for entry in range(code.first, code.end):
                work.masks[layout.code_sets[_at(entry)]] |= having


@_compiled
def _sweep(layout: KernelArrays, work: KernelBuffers, tree: Any) -> int:
    """Returns where in `slots` the rows' leaf numbers are."""
    first, splits = tree.first_split, tree.splits
    if tree.symmetric:
        for level in range(splits):
            mask = work.masks[layout.merges[_at(first + level)].mask]
            so_far = ROOT_SLOT if level else 0
            merge(work.slots, ROOT_SLOT, mask, so_far, so_far, 1 << level)
    else:
        for split in range(splits - 1, -1, -1):
            step = layout.merges[_at(first + split)]
            merge(work.slots, ROOT_SLOT + split, work.masks[step.mask], step.left, step.right, 0)
    return ROOT_SLOT * SIMD_WIDTH if splits else 0


@_compiled
def _step(layout: KernelArrays, work: KernelBuffers, walking: int) -> int:
    """Move each walker one level down, unless it is at a leaf. Returns how many are at one now."""
    arrived = 0
    for place in range(walking):
        walker = work.walkers[_at(place)]
        resting = walker >> 63
        split, row = _at(walker >> 32 & ~resting), walker & 0xFFFF
        node = layout.nodes[split]
        right = _int(work.values[_at(node.column * work.stride + row)] > node.threshold)
        if layout.set_count:
            mask = layout.merges[split].mask
            mask = mask if mask < layout.set_count else layout.set_count
            right |= _int(work.masks[_at(mask)]) >> row & 1
        child = node.children[_at(right)]
        walker ^= (child ^ walker >> 32) << 32 & ~resting
        work.walkers[_at(place)] = walker
        arrived += walker < 0
    return arrived


@_compiled
def _walk(layout: KernelArrays, work: KernelBuffers, first: int, end: int, rows: int) -> None:
    """Set `reached` to `~leaf`, tree by tree and row by row."""
    walking = 0
    for place in range(first, end):
        tree = layout.trees[_at(place)]
        for row in range(rows):
            pair = (place - first) * rows + row
            if tree.symmetric or not tree.splits:
                leaf = tree.first_leaf
                for level in range(tree.splits):
                    node = layout.nodes[_at(tree.first_split + level)]
                    value = work.values[_at(node.column * work.stride + row)]
                    leaf += _int(value > node.threshold) << level
                work.reached[_at(pair)] = ~leaf
            else:
                work.walkers[_at(walking)] = _int(tree.first_split) << 32 | pair << 16 | row
                walking += 1
    while walking:
        # Dropping walkers costs about as much as a step, so it waits until many have arrived.
        while 2 * _step(layout, work, walking) < walking:
            pass
        kept = 0
        for place in range(walking):
            walker = work.walkers[_at(place)]
            work.reached[_at(walker >> 16 & 0xFFFF)] = walker >> 32
            work.walkers[_at(kept)] = walker
            kept += walker >= 0
        walking = kept


@_compiled
def _add(layout: KernelArrays, work: KernelBuffers, tree: Any, first_pair: int, rows: int) -> None:
    width, weight, total = layout.leaf_width, tree.weight, tree.output * work.stride
    if width == 1:
        for row in range(rows):
            leaf = _at(~work.reached[_at(first_pair + row)])
            work.totals[_at(total + row)] += weight * layout.leaves[leaf]
        return
    for pair in range(first_pair, first_pair + rows):
        work.reached[_at(pair)] = layout.leaf_rows[_at(~work.reached[_at(pair)])]
    for output in range(width):
        for row in range(rows):
            value = layout.leaves[_at(work.reached[_at(first_pair + row)] * width + output)]
            work.totals[_at(output * work.stride + row)] += weight * value


def score_rows(
    layout: KernelArrays, work: KernelBuffers, features: Matrix, predicted: Array
) -> None:
    """Fill `predicted` with the forest's sums, block of rows by block of rows."""
    # Numba renews its cache when this file changes, but not when only `simd.py` does.
    for start in range(0, len(features), work.block):
        rows = len(features) - start
        rows = rows if rows < work.block else work.block
        for place in range(len(layout.columns)):
            column = layout.columns[_at(place)]
            feature, fill = column.feature, column.fill
            missing_up_to = NEAR_ZERO if column.zero_is_missing else -1.0
            for row in range(rows):
                value = features[_at(start + row), feature]
                present = abs(value) > missing_up_to
                work.values[_at(place * work.stride + row)] = value if present else fill
        _answer_sets(layout, work, rows)

        if work.swept_trees:
            for place in range(len(layout.cuts)):
                cut = layout.cuts[_at(place)]
                mask = above(work.values, cut.column * work.stride, cut.threshold)
                work.masks[_at(layout.set_count + 1 + place)] = mask
        for place in range(work.swept_trees):
            tree = layout.trees[_at(place)]
            slot, first_leaf = _sweep(layout, work, tree), tree.first_leaf
            for row in range(SIMD_WIDTH):
                work.reached[_at(row)] = ~(first_leaf + work.slots[_at(slot + row)])
            _add(layout, work, tree, 0, rows)

        together = WALKERS // rows
        for first in range(work.swept_trees, len(layout.trees), together):
            end = first + together if first + together < len(layout.trees) else len(layout.trees)
            _walk(layout, work, first, end, rows)
            for place in range(first, end):
                _add(layout, work, layout.trees[_at(place)], (place - first) * rows, rows)

        for output in range(len(layout.bias)):
            for row in range(rows):
                total = _at(output * work.stride + row)
                predicted[_at(start + row), _at(output)] = (
                    layout.bias[_at(output)] + work.totals[total]
                )
                work.totals[total] = 0
