"""What every learner must do. A new file in conf/learners is tested without further ado."""

from functools import cache

import numpy as np
import pytest
from awkward_tables import AWKWARD, LEARNABLE, assert_dependable, unseen_rows

from lotcast.learners import built_in_learners, get_spec
from lotcast.learners.base import Constant
from lotcast.learners.spec import Range
from lotcast.metrics.losses import row_losses
from lotcast.models.member import Config
from lotcast.training.fitting.jobs import Fitter, Job
from lotcast.training.ingestion.folds import Split

TABLES = LEARNABLE | AWKWARD
ROUNDS = 12
every_learner = pytest.mark.parametrize("learner", built_in_learners())


@cache
def loaded(kind):
    data = TABLES[kind]()
    return data, Fitter(data), Split(kind, *np.split(np.arange(len(data)), [2 * len(data) // 3]))


def suits(learner, kind):
    data, when = loaded(kind)[0], get_spec(learner).when
    task = when.ordered in (None, data.ordered) and when.classification in (None, data.classes > 0)
    return task and not when.lab_delay


def cases(kinds):
    pairs = [(name, kind) for name in built_in_learners() for kind in kinds if suits(name, kind)]
    return pytest.mark.parametrize(("learner", "kind"), pairs)


def run(learner, kind, params=None, fitter=None, **job):
    spec, (_, shared, split) = get_spec(learner), loaded(kind)
    config = Config(learner, spec.transformers, spec.defaults | (params or {}))
    outcome = (fitter or shared).run(Job(config, split, **job))
    assert outcome.error is None
    return outcome


def assert_sound(predicted, data):
    assert predicted.shape[1] == (data.classes or 1)
    assert np.isfinite(predicted).all()
    if data.classes:
        assert (predicted >= 0).all()
        np.testing.assert_allclose(predicted.sum(axis=1), 1, atol=1e-5)


@cases(LEARNABLE)
def test_it_learns_and_a_refit_is_what_tuning_scored(learner, kind, tmp_path):
    data, _, split = loaded(kind)
    tuned = run(learner, kind)
    rounds = min(tuned.stages, key=tuned.curve.__getitem__)
    member = run(learner, kind, keep=True, rounds=rounds or None).member
    predicted = assert_dependable(member, "predict", unseen_rows(data), tmp_path)
    assert_sound(predicted, data)
    predicted, truth = predicted[: len(split.test)], data.target[split.test]
    naive = Constant.of(data.take(split.train)).predict(predicted)
    assert row_losses(truth, predicted).mean() < 0.9 * row_losses(truth, naive).mean()
    np.testing.assert_allclose(predicted, tuned.stages[rounds], rtol=1e-4, atol=1e-4)


@cases(AWKWARD)
def test_it_copes(learner, kind, tmp_path):
    data = loaded(kind)[0]
    for predicted in run(learner, kind, rounds=ROUNDS).stages.values():
        assert_sound(predicted, data)
    member = run(learner, kind, keep=True, rounds=ROUNDS).member
    assert_sound(assert_dependable(member, "predict", unseen_rows(data), tmp_path), data)


@every_learner
def test_a_seed_gives_one_result(learner):
    data = loaded("gaps")[0]
    first, second = (
        run(learner, "gaps", fitter=Fitter(data), seed=2**31 + 1, keep=True, rounds=ROUNDS).member
        for _ in range(2)
    )
    np.testing.assert_array_equal(first.predict(data.features), second.predict(data.features))


@cases(["gaps"])
def test_it_learns_from_a_read_only_table(learner, kind):
    data, spec = TABLES[kind](), get_spec(learner)
    data.features.flags.writeable = False
    rows = np.arange(len(data))
    config = Config(learner, spec.transformers, spec.defaults)
    job = Job(config, Split("all", rows, rows[:0]), keep=True, rounds=ROUNDS)
    assert Fitter(data).run(job).error is None


def ends(dimension):
    return [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension


@cases(["regression", "gaps"])
def test_the_corners_of_its_search_space_work(learner, kind):
    """Any two parameters meet at every pair of their ends."""
    space = {name: ends(dimension) for name, dimension in get_spec(learner).space.items()}
    assert space
    picks = [[end] * len(space) for end in range(max(map(len, space.values())))]
    picks += [[-1] * len(space)]
    for bit in range((len(space) - 1).bit_length()):
        picks += [[-((place >> bit) + flip & 1) for place in range(len(space))] for flip in (0, 1)]
    corners = {
        tuple(values[pick % len(values)] for values, pick in zip(space.values(), row, strict=True))
        for row in picks
    }
    for corner in corners:
        outcome = run(learner, kind, dict(zip(space, corner, strict=True)), rounds=3)
        assert_sound(outcome.stages[max(outcome.stages)], loaded(kind)[0])


@every_learner
def test_a_fit_that_is_out_of_time_still_predicts(learner):
    outcome = run(learner, "multiclass", seconds=0)
    assert max(outcome.stages) <= 50
    assert_sound(outcome.stages[max(outcome.stages)], loaded("multiclass")[0])
