"""Tables and checks shared by the tests of the tree scorer."""

import lightgbm
import numpy as np

CATEGORIES = [4, 5]


def table(rows=1200, seed=0):
    """Numbers with and without gaps and zeros, a small category and a large one."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, 6)).astype(np.float32)
    features[:, 3] = features[:, 3].round()
    features[:, 4] = random.integers(3, size=rows)
    features[:, 5] = 3 * random.integers(30, size=rows)
    target = features[:, :5].sum(axis=1) + 2 * np.sin(features[:, 5]) + random.normal(size=rows)
    for column, effect in [(1, 3), (2, -3), (5, 2)]:
        missing_cells = random.random(rows) < 0.15
        features[missing_cells, column] = np.nan
        target[missing_cells] += effect
    return features, target


def fit_lightgbm(features, target, **settings):
    base = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "num_iterations": 8}
    data = lightgbm.Dataset(features, target, categorical_feature=CATEGORIES)
    return lightgbm.train(base | settings, data)


def probes(forest, features):
    """The rows, then copies holding gaps, zeros, unseen codes and values around thresholds."""
    random = np.random.default_rng(0)
    changed = np.tile(features, (2, 1))
    conditions = forest.conditions
    for column in range(features.shape[1]):
        asked = conditions.features == column
        cuts = conditions.thresholds[asked & ~conditions.categorical]
        cuts = cuts[abs(cuts) < 1e30]
        odd = np.float32([np.nan, 0, -0.0, 1e-35, -1e-35, 1e-36, -2e-35, 1e30, -1e30])
        if column in CATEGORIES:
            odd = np.float32([np.nan, 0, 1, 31, 32, 64, 88, 5000])
        for values in (np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)], odd):
            if len(values):
                rows = random.random(len(changed)) < 0.2
                changed[rows, column] = random.choice(values, rows.sum())
    return np.r_[features, changed]


def assert_scores(forest, rows, expected):
    """The batch matches, and rows alone or in small batches score exactly as they do in it."""
    predicted = forest.predict(rows)
    np.testing.assert_allclose(predicted, expected.reshape(len(rows), -1), rtol=0, atol=5e-6)
    for size in (1, 3, 7, 65):
        for start in range(0, len(rows), len(rows) // 20):
            part = slice(start, start + size)
            np.testing.assert_array_equal(forest.predict(rows[part]), predicted[part])
