"""Array helpers that keep a forest small."""

import numpy as np

from lotcast.core.arrays import Array


def narrow(counts: Array) -> Array:
    """Non-negative integers in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def starts(sizes: Array) -> Array:
    """Where each of a series of runs begins."""
    return np.cumsum(sizes, dtype=np.int64) - sizes.astype(np.int64)


def ranges(firsts: Array, sizes: Array) -> Array:
    """`arange(first, first + size)` for every pair, end to end."""
    positions: Array = np.repeat(firsts - starts(sizes), sizes)
    return positions + np.arange(len(positions))


def scramble(words: Array) -> Array:
    """A one-to-one mix of 64-bit words, so that sums of them can serve as hashes."""
    mixed = words.astype(np.uint64) + np.uint64(1)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(31)
    return mixed


def distinct(keys: Array) -> tuple[Array, Array]:
    """One position of each distinct key, and every key's place among those."""
    values, places = np.unique(keys, return_inverse=True)
    examples = np.empty(len(values), np.intp)
    examples[places] = np.arange(len(keys))
    return examples, places


def expanded(index: Array | None, length: int) -> Array:
    """A stored index, where None stands for the whole table in order."""
    return np.arange(length) if index is None else index.astype(np.intp)


def pool_rows(table: Array, index: Array) -> tuple[Array, Array | None]:
    """`table[index]` of float32, as distinct rows and an index where that is smaller."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.view(np.uint32).T:
        hashes = scramble(hashes + column)
    examples, places = distinct(hashes)
    pooled, pooled_index = table[examples], narrow(places)[index]
    smaller = pooled.nbytes + pooled_index.nbytes < len(index) * table[:1].nbytes
    if smaller and np.array_equal(pooled[places], table):
        return pooled, pooled_index
    return table[index], None
