"""What every view must do. A new module in lotcast.transformers is tested without further ado."""

import re
from collections import Counter

import numpy as np
import pytest
from awkward_tables import AWKWARD, LEARNABLE, assert_dependable, table, unseen_rows
from support import ROOT
from threadpoolctl import threadpool_limits

from lotcast.core.dataset import Dataset
from lotcast.transformers import TRANSFORMERS, fit_transformer

TABLES = LEARNABLE | AWKWARD
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def fitted(name, train):
    with threadpool_limits(1):
        return fit_transformer(name, train)


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", TRANSFORMERS.built_in)
def test_it_gives_features_like_those_it_trained_on(name, kind, tmp_path):
    data = TABLES[kind]()
    train = data.take(np.arange(2 * len(data) // 3))
    transformer, transformed = fitted(name, train)
    np.testing.assert_array_equal(train.features, data.features[: len(train)])
    np.testing.assert_array_equal(transformed.target, train.target)
    if transformer is None:
        assert transformed.features is train.features
        return
    unseen = assert_dependable(transformer, "transform", unseen_rows(data), tmp_path)
    for features in (transformed.features, unseen):
        assert features.dtype == np.float32
        assert features.shape[1] == len(transformed.cardinalities) > 0
        assert not np.isinf(features).any()
        codes = features[:, transformed.cardinalities > 0]
        assert not (codes >= transformed.cardinalities[transformed.cardinalities > 0]).any()


@pytest.mark.parametrize("name", TRANSFORMERS.built_in)
def test_it_is_deterministic(name):
    first, second = (fitted(name, LEARNABLE["gaps"]())[1] for _ in range(2))
    np.testing.assert_array_equal(first.features, second.features)


@pytest.mark.parametrize("name", TRANSFORMERS.built_in)
def test_no_row_sees_its_own_target_or_measurements(name):
    random = np.random.default_rng(0)
    features = table(900).features
    features[:, 5] = random.integers(300, size=900)
    target = random.normal(size=900).astype(np.float32)
    train = Dataset(features, target, np.array([0, 0, 0, 0, 3, 300]), 0, late=target[:, None])
    ranks = np.nan_to_num(fitted(name, train)[1].features).argsort(axis=0).argsort(axis=0)
    assert np.abs(np.corrcoef(target, ranks.T)[0, 1:]).max() < 0.16


def test_no_two_stored_types_share_a_tag():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    tags = Counter(tag for source in sources for tag in re.findall(r'stored\("(.+)"\)', source))
    assert tags.most_common(1)[0][1] == 1, tags.most_common(1)
