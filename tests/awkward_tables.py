"""The tables that every learner and view must cope with, and what must hold on each."""

from dataclasses import replace

import numpy as np

from lotcast import storage
from lotcast.core.dataset import Dataset


def table(rows=260, classes=0, seed=0):
    """Features: two that matter, noise, a skewed one, and categories of 3 and 15 levels."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows, 4))
    numbers[:, 3] = np.exp(2 * numbers[:, 3])
    tool, operator = random.integers(3, size=rows), random.integers(15, size=rows)
    late = np.column_stack([2 * numbers[:, 0], np.abs(numbers[:, 1]) + (tool == 1)])
    late += random.normal(0, 0.2, late.shape)
    target = 100 + 10 * late.sum(axis=1)
    if classes:
        target = np.digitize(target, np.quantile(target, np.arange(1, classes) / classes))
    features = np.column_stack([numbers, tool, operator]).astype(np.float32)
    cardinalities = np.array([0, 0, 0, 0, 3, 15])
    return Dataset(features, target, cardinalities, classes, classes > 2, None, np.float32(late))


def with_gaps(data):
    random = np.random.default_rng(1)
    for values in (data.features, data.late):
        values[random.random(values.shape) < 0.08] = np.nan
    data.features[:, 2] = np.nan
    return data


def constant(data):
    data.features[:] = 0
    return data


def rare_class(data):
    target = np.where(data.target == 2, 1, data.target)
    target[0] = 2
    return replace(data, target=target)


def only(data, columns):
    return data.with_features(data.features[:, columns], data.cardinalities[columns])


LEARNABLE = {
    "regression": lambda: table(),
    "binary": lambda: table(classes=2),
    "multiclass": lambda: table(classes=4),
    "gaps": lambda: with_gaps(table(classes=3)),
}
AWKWARD = {
    "categories only": lambda: only(table(80, 3), [4, 5]),
    "one feature": lambda: only(table(80), [0]),
    "constant features": lambda: constant(table(80, 3)),
    "constant features, amounts": lambda: constant(table(80)),
    "constant amount": lambda: replace(table(80), target=np.ones(80)),
    "rare class": lambda: rare_class(table(80, 3)),
    "tiny": lambda: table(9, 3),
    "tiny amounts": lambda: table(9),
    "one lot": lambda: replace(table(80, 3), groups=np.zeros(80, int)),
    "nothing measured": lambda: replace(table(80, 3), late=np.full((80, 2), np.nan, np.float32)),
}


def unseen_rows(data):
    """The last third, then rows that are unlike any in training."""
    odd = np.array([[np.nan], [1e30], [-1e30]], np.float32).repeat(data.width, axis=1)
    odd[:, data.cardinalities > 0] = np.nan
    return np.vstack([data.features[2 * len(data) // 3 :], odd])


def assert_dependable(fitted, method, features, folder):
    """A row alone gives what it gives in a batch, saving changes nothing, and input stays."""
    before = features.copy()
    batch = getattr(fitted, method)(features)
    alone = [getattr(fitted, method)(features[[row]])[0] for row in range(-6, 0)]
    np.testing.assert_allclose(alone, batch[-6:], rtol=1e-9, atol=1e-12)
    storage.write(fitted, folder / "fitted")
    np.testing.assert_array_equal(getattr(storage.read(folder / "fitted"), method)(features), batch)
    np.testing.assert_array_equal(features, before)
    return batch
