import contextlib
import copy
import dataclasses
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import catboost
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import ExtraTreesClassifier
from tree_tables import CATEGORIES, assert_scores, fit_lightgbm, probes, table

from lotcast import storage
from lotcast.core.errors import UserError
from lotcast.trees import Forest, from_catboost, from_lightgbm, from_sklearn, from_xgboost

FEATURES, TARGET = table()
CLASSES = np.digitize(TARGET, [-1, 2])


@pytest.fixture(scope="module")
def members():
    """Single and vector leaves; small, large and symmetric trees; categories."""
    booster = fit_lightgbm(FEATURES, CLASSES, objective="multiclass", num_class=3)
    symmetric = catboost.CatBoostClassifier(
        5, thread_count=1, verbose=0, allow_writing_files=False
    ).fit(FEATURES, CLASSES)
    deep = ExtraTreesClassifier(3, random_state=0).fit(FEATURES, CLASSES)
    return [
        from_sklearn.convert(deep.estimators_),
        from_lightgbm.convert(booster),
        from_catboost.convert(symmetric),
    ]


@pytest.fixture(scope="module")
def forest(members):
    return Forest.average(members)


@pytest.mark.parametrize("chosen", [[0], [0, 1, 2], [2, 1], [1, 1, 1]])
def test_average_predicts_the_mean(members, chosen):
    parts = [members[place] for place in chosen]
    average = Forest.average(parts)
    rows = probes(average, FEATURES)
    assert_scores(average, rows, np.mean([part.predict(rows) for part in parts], axis=0))


def test_average_needs_like_forests(forest):
    regression = from_lightgbm.convert(fit_lightgbm(FEATURES, TARGET))
    for forests in ([], [forest, regression]):
        with pytest.raises(UserError, match="same features and outputs"):
            Forest.average(forests)


@pytest.mark.parametrize("seed", range(12))
def test_random_boosters_match_their_libraries(seed):
    random = np.random.default_rng(seed)
    features, target = table(random.integers(30, 900), seed)
    features[:, :4] *= np.float32(10) ** random.integers(-20, 20, size=4).astype(np.float32)
    features[:, 5] = (features[:, 5] + random.integers(9, size=len(target))) // (1 + seed)
    leaves = int(2 ** random.uniform(1, 9))

    booster = fit_lightgbm(
        features, target, num_leaves=leaves, min_data_in_leaf=1, zero_as_missing=seed % 3 == 0
    )
    forest = from_lightgbm.convert(booster)
    rows = probes(forest, features)
    assert_scores(forest, rows, booster.predict(rows, num_threads=1))

    types = ["c" if column in CATEGORIES else "q" for column in range(6)]
    data = xgboost.DMatrix(features, target, feature_types=types, enable_categorical=True)
    settings = {"max_leaves": leaves, "max_depth": 0, "max_cat_threshold": 2 + seed, "nthread": 1}
    booster = xgboost.train(settings, data, 4)
    forest = from_xgboost.convert(booster)
    rows = probes(forest, features)
    assert_scores(forest, rows, booster.inplace_predict(rows))


def test_storage_round_trip(members, forest, tmp_path):
    storage.write([*members, forest], tmp_path / "forests")
    for loaded, saved in zip(storage.read(tmp_path / "forests"), [*members, forest], strict=True):
        np.testing.assert_array_equal(loaded.predict(FEATURES), saved.predict(FEATURES))


def test_pickle_leaves_out_the_layout(forest):
    unused = dataclasses.replace(forest)
    predicted = forest.predict(FEATURES)
    assert len(pickle.dumps(forest)) == len(pickle.dumps(unused))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest)).predict(FEATURES), predicted)


def test_any_memory_order(forest):
    predicted = forest.predict(FEATURES)
    frozen = FEATURES.copy()
    frozen.flags.writeable = False
    for features in (frozen, np.asfortranarray(FEATURES), np.repeat(FEATURES, 2, axis=1)[:, ::2]):
        np.testing.assert_array_equal(forest.predict(features), predicted)
    np.testing.assert_array_equal(forest.predict(FEATURES[::-3]), predicted[::-3])
    assert forest.predict(FEATURES[:0]).shape == (0, 3)


def test_threads_share_a_forest(forest):
    unused = dataclasses.replace(forest)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(unused.predict, np.array_split(FEATURES, 40)))
    np.testing.assert_array_equal(np.concatenate(parts), forest.predict(FEATURES))


@pytest.mark.parametrize("features", [FEATURES[:, :5], np.c_[FEATURES, TARGET], FEATURES[0]])
def test_wrong_width_is_refused(forest, features):
    with pytest.raises(UserError, match="rows of 6 features"):
        forest.predict(features)


def stored_arrays(forest):
    for owner in (forest, forest.structure, forest.conditions):
        for name, value in vars(owner).items():
            if isinstance(value, np.ndarray):
                yield owner, name


@pytest.mark.parametrize("damage", [lambda array: array[:-1], lambda array: array.astype(np.int8)])
def test_short_or_mistyped_arrays_are_refused(members, damage):
    forest = Forest.average([members[1], members[1], members[2]])
    for place in range(len(list(stored_arrays(forest)))):
        damaged = copy.deepcopy(forest)
        owner, name = list(stored_arrays(damaged))[place]
        with np.errstate(invalid="ignore"):
            setattr(owner, name, damage(getattr(owner, name)))
        with pytest.raises(UserError, match="damaged"):
            damaged.predict(FEATURES)


def test_a_branch_that_loops_is_refused(members):
    damaged = copy.deepcopy(members[1])
    forks = damaged.structure.forks
    first_tree = forks[: damaged.structure.split_counts[0]]
    first_tree[:] = first_tree[::-1].copy()
    damaged.structure.packed_forks = np.packbits(forks)
    with pytest.raises(UserError, match="branches"):
        damaged.predict(FEATURES)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_changed_bytes_are_refused_or_harmless(members, forest):
    random = np.random.default_rng(0)
    for original in [*members, forest] * 75:
        damaged = copy.deepcopy(original)
        arrays = [getattr(*found) for found in stored_arrays(damaged) if getattr(*found).size]
        raw = arrays[random.integers(len(arrays))].reshape(-1).view(np.uint8)
        raw[random.integers(len(raw))] = random.integers(256)
        with contextlib.suppress(UserError):
            assert damaged.predict(FEATURES[:70]).shape == (70, 3)
            assert damaged.predict(FEATURES[:2]).shape == (2, 3)


@pytest.mark.servers
def test_scores_without_the_libraries_or_a_cache_folder(forest, tmp_path):
    storage.write([forest, FEATURES, forest.predict(FEATURES)], tmp_path / "case")
    script = """
import pathlib, sys
import lotcast.storage, lotcast.trees
forest, features, scores = lotcast.storage.read(pathlib.Path("case"))
assert "numba" not in sys.modules
lotcast.trees.warm_up()
assert (forest.predict(features) == scores).all()
assert not {"lightgbm", "xgboost", "catboost", "sklearn", "pandas"} & set(sys.modules)
"""
    # This locator finds no folder outside a notebook, as when none is writable.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
