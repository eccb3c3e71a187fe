"""How much of their error rows share, as a share of its variance. 0 if it may be chance."""

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.training.ingestion.dependence.sample import as_groups, group_means, spread

#: Sharing less than this flatters a score by under 3%.
LEAST_SHARE = 0.06
#: In standard errors. Many columns and orders are tried, so chance gets many tries.
CLEAR = 4.0
#: Rows are alike in a column if they share this much of its variance.
ALIKE = 0.7
_MOST_QUERIES, _MOST_POINTS = 1_000, 5_000


def within(errors: Array, groups: Array, clear: float = CLEAR) -> float:
    """The intraclass correlation: the mean product of the errors of two rows of one group."""
    sizes = np.bincount(groups)
    # Each row has one say, however large its group.
    weights = (sizes > 1) / np.maximum(sizes - 1, 1)
    squares = np.square(errors).sum(axis=1)
    own = np.bincount(groups, squares)
    total = weights @ (sum(np.bincount(groups, column) ** 2 for column in errors.T) - own)
    by_chance = 2 * weights**2 @ (own**2 - np.bincount(groups, squares**2))
    return _if_clear(float(total), float(by_chance), sizes[sizes > 1].sum(), clear)


def beyond(errors: Array, groups: Array, finer: Array, clear: float = CLEAR) -> float:
    """What rows of one group share although they are in different `finer` groups."""
    cells = as_groups(groups * (finer.max() + 1) + finer)
    first_rows = np.unique(cells, return_index=True)[1]
    return within(group_means(errors, cells), groups[first_rows], clear)


def successive(errors: Array, order: Rows) -> float:
    """The autocorrelation: the mean product of each error and the next one in `order`."""
    products = (errors[order[1:]] * errors[order[:-1]]).sum(axis=1)
    return _if_clear(products.sum(), np.square(products).sum(), len(products), CLEAR)


def _if_clear(total: float, variance: float, count: int, clear: float) -> float:
    is_clear = total > max(clear * np.sqrt(max(variance, 0)), LEAST_SHARE * count)
    return min(float(total / count), 1.0) if is_clear else 0.0


def with_lookalikes(errors: Array, inputs: Array, groups: Array, apart: int = 1) -> float:
    """What a row shares with the most similar row whose group's number is `apart` or more away.

    That much of the error is a pattern that the quick model missed, and holds for new rows too.
    """
    if not inputs.shape[1]:
        return 0.0
    random = np.random.default_rng(0)
    rows = random.permutation(len(errors))[:_MOST_POINTS]
    asked = spread(rows, _MOST_QUERIES)
    # The noise picks one of equally similar rows at random.
    points = inputs + 0.01 * random.standard_normal(inputs.shape, np.float32)
    distances = squared_distances(points[asked], points[rows])
    for shift in range(1 - apart, apart):
        distances[groups[asked, None] + shift == groups[rows]] = np.inf
    return float((errors[asked] * errors[rows[distances.argmin(axis=1)]]).sum(axis=1).mean())


def squared_distances(first: Array, second: Array) -> Array:
    """From each row of `first` to each row of `second`."""
    distances = first @ (-2 * second.T)
    distances += np.square(first).sum(axis=1)[:, None]
    distances += np.square(second).sum(axis=1)
    return np.asarray(distances)


def nearest(points: Array, known: Array) -> Array:
    """Per point, the position of the nearest `known` one."""
    # One product per block gives the squared distances, less each point's own squared length.
    weights = np.vstack([-2 * known.T, np.square(known).sum(axis=1)])
    blocks = np.array_split(
        np.pad(points, ((0, 0), (0, 1)), constant_values=1), len(points) // 64 + 1
    )
    return np.concatenate([(block @ weights).argmin(axis=1) for block in blocks])


def alike_within(inputs: Array, groups: Array, most: float = 1 - ALIKE) -> Array:
    """The columns of `inputs` that keep under `most` of their variance within groups."""
    scatter = np.square(inputs - group_means(inputs, groups)[groups]).sum(axis=0)
    freedom = max(len(groups) - groups.max() - 1, 1)
    return np.asarray(inputs[:, scatter / freedom < most * inputs.var(axis=0)])
