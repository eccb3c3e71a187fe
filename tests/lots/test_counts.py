import numpy as np
import pytest
from scipy import stats

from lotcast.analysis.lots.counts import count_bounds, whole_parts
from lotcast.models.lots.outcomes import Outcomes, lot_variance
from lotcast.models.lots.totals import Totals


def bounds(mean, variance, size):
    found = count_bounds(np.array([[mean]], float), np.array([[variance]], float), np.array([size]))
    return found.ravel()


def held(distribution, lower, upper):
    return distribution.cdf(upper) - distribution.cdf(lower - 1)


@pytest.mark.parametrize("classes", [2, 3, 11])
def test_whole_parts_sum_to_the_size_and_stay_within_one_part(classes):
    random = np.random.default_rng(classes)
    sizes = np.r_[random.integers(1, 60, 2_000), 10**9]
    expected = random.dirichlet(np.full(classes, 0.3), len(sizes)).T * sizes
    parts = whole_parts(expected, sizes)
    assert (parts.sum(axis=0) == sizes).all()
    assert np.abs(parts - expected).max() < 1


@pytest.mark.parametrize(
    "distribution",
    [
        stats.binom(50, 0.3),
        stats.binom(50, 0.001),
        stats.binom(7, 0.5),
        stats.binom(1, 0.5),
        stats.betabinom(50, 0.4, 2),
        stats.betabinom(400, 30, 10),
        stats.hypergeom(60, 30, 50),
    ],
)
def test_a_range_holds_the_count_and_is_no_longer_than_it_must_be(distribution):
    size = distribution.args[2 if distribution.dist.name == "hypergeom" else 0]
    lower, upper = bounds(distribution.mean(), distribution.var(), size)
    assert held(distribution, lower, upper) >= 0.89
    starts = np.arange(size + 1)
    assert held(distribution, starts, starts + upper - lower - 1).max() < 0.9


@pytest.mark.parametrize("rate", [1e-5, 0.02, 0.5])
def test_a_million_parts(rate):
    distribution = stats.binom(10**6, rate)
    found = bounds(distribution.mean(), distribution.var(), 10**6)
    assert held(distribution, *found) == pytest.approx(0.9, abs=0.04 if rate < 0.01 else 0.005)


@pytest.mark.parametrize("size", [1, 50, 10**6])
def test_certain_counts_have_no_width(size):
    for count in (0, size // 2, size):
        assert bounds(count, 0, size).tolist() == [count, count]


@pytest.mark.parametrize("correlation", [0, 0.05, 0.3, 0.7])
def test_the_variance_of_a_count_matches_a_simulation(correlation):
    random = np.random.default_rng(0)
    chances = random.beta(1, 4, 40)
    own, shared = random.normal(size=(30_000, 40)), random.normal(size=(30_000, 1))
    deviates = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    counts = (deviates < stats.norm.ppf(chances)).sum(axis=1)
    totals = Totals()
    totals.add(np.zeros(40, int), Outcomes.of_classes(np.c_[chances, 1 - chances]).terms())
    assert lot_variance(totals.sums(), correlation) == pytest.approx(counts.var(), rel=0.04)
