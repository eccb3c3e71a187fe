"""Runs the kernel. Importing this module loads it from Numba's cache, or compiles it."""

from typing import Any, get_args

import numba
import numpy as np
from numba import types

from lotcast.core import private_api
from lotcast.core.arrays import Array, Matrix
from lotcast.trees.kernel import WALKERS, KernelBuffers, score_rows
from lotcast.trees.layout import SWEPT_LEAVES, KernelArrays
from lotcast.trees.simd import SIMD_WIDTH

#: A sweep costs the same for 1 row as for 64, so fewer rows than this are walked.
FEWEST_SWEPT_ROWS = 8
#: A block's values should stay in the second-level cache.
BLOCK_VALUES = 2**17
CACHE_LINE = 64

_LEAF_SLOTS = np.repeat(np.arange(SWEPT_LEAVES, dtype=np.uint8), SIMD_WIDTH)


def _compile() -> Any:
    jit: Any = numba
    kinds: Any = types

    def tuple_type(cls: type) -> Any:
        members = [
            kinds.intp if hint is int else jit.from_dtype(np.dtype(get_args(hint)[1]))[::1]
            for hint in cls.__annotations__.values()
        ]
        return kinds.NamedTuple(members, cls)

    any_matrix = kinds.Array(kinds.float32, 2, "A", readonly=True, aligned=False)
    signature = (
        tuple_type(KernelArrays),
        tuple_type(KernelBuffers),
        any_matrix,
        kinds.float64[:, ::1],
    )
    return private_api.numba_compile(score_rows, signature, **private_api.NUMBA_BARE)


_kernel = _compile()


def _aligned_zeros(length: int, dtype: type) -> Array:
    memory: Array = np.zeros(length + CACHE_LINE, dtype)
    return memory[-memory.ctypes.data % CACHE_LINE // memory.itemsize :]


def _workspace(layout: KernelArrays, rows: int) -> KernelBuffers:
    swept_trees = layout.swept_trees if rows >= FEWEST_SWEPT_ROWS else 0
    block = stride = SIMD_WIDTH
    if rows > SIMD_WIDTH and not swept_trees and not layout.set_count:
        # Large trees leave the cache between blocks, so each visit should serve many rows.
        block = min(max(BLOCK_VALUES // (len(layout.columns) + 1), SIMD_WIDTH), WALKERS)
        stride = block + 16  # columns a power of two apart would evict each other
    zeros = _aligned_zeros if swept_trees else np.zeros
    slots = zeros(2 * len(_LEAF_SLOTS) if swept_trees else 0, np.uint8)
    if swept_trees:
        slots[: len(_LEAF_SLOTS)] = _LEAF_SLOTS
    return KernelBuffers(
        values=zeros(len(layout.columns) * stride, np.float32),
        totals=zeros(len(layout.bias) * stride, np.float64),
        masks=np.empty(layout.set_count + 1 + (len(layout.cuts) if swept_trees else 0), np.uint64),
        slots=slots,
        walkers=np.empty(WALKERS, np.int64),
        reached=np.empty(WALKERS, np.int32),
        block=block,
        stride=stride,
        swept_trees=swept_trees,
    )


def score(layout: KernelArrays, features: Matrix) -> Array:
    """The forest's sums for a matrix, which must be float32 and as wide as the forest's."""
    predicted = np.empty((len(features), len(layout.bias)))
    _kernel(layout, _workspace(layout, len(features)), features, predicted)
    return predicted
