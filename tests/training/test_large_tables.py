import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import InlineWorkers, fit, prepare, process_table, search

from lotcast.core.errors import UserError
from lotcast.learners import get_learner, get_spec, lightgbm
from lotcast.learners.base import Control
from lotcast.metrics.losses import row_losses
from lotcast.models.many_keys import text_keys
from lotcast.models.row_keys import hash_rows
from lotcast.operations.batch import predict_to_file
from lotcast.recipes.recipe import load_recipe
from lotcast.tables import ReadOptions, text_key
from lotcast.training.budget import Budget, Clock
from lotcast.training.fitting.jobs import EVERY_ROW, Job
from lotcast.training.fitting.workers import LocalWorkers
from lotcast.training.ingestion import folds, memory, stages
from lotcast.training.refit import large_fits
from lotcast.training.tuning import planning
from lotcast.training.tuning.trials import Journal

DEFAULTS = {"learners": [], "tuning": "tpe", "max_trials": None}


@pytest.fixture
def large(monkeypatch):
    """Makes 30,000 rows a large table for a budget that no busy machine uses up."""
    monkeypatch.setattr(planning, "LARGE_ROWS", 30_000)
    monkeypatch.setattr(planning, "typical_fit_seconds", lambda rows, *_: rows / 520)


@pytest.fixture
def jobs(monkeypatch):
    seen, submit = [], InlineWorkers.submit
    monkeypatch.setattr(InlineWorkers, "submit", lambda w, job: seen.append(job) or submit(w, job))
    return seen


@pytest.mark.parametrize("classes", [0, 3])
def test_fewer_configurations_get_more_rows_and_the_model_gets_all(large, jobs, classes):
    trained = fit(process_table(60_000, classes=classes), **DEFAULTS)
    trials = [job.split for job in jobs if not job.keep]
    sizes, counts = np.unique([len(split.train) for split in trials], return_counts=True)
    assert len(sizes) > 1 and (np.diff(counts) < 0).all()
    held_out = trained.evaluation.prepared.plan.outer[0].test
    for split in trials:
        assert split.test is trials[0].test
        assert not np.isin(split.train, split.test).any()
        assert not np.isin(held_out, np.r_[split.train, split.test]).any()
    assert next(job for job in jobs if job.keep).split is EVERY_ROW
    assert not np.isin(trained.evaluation.ensembles[0][0].train, held_out).any()
    assert trained.model.card.score.value < (0.33 if not classes else 0.36)


def test_the_scored_fit_gets_no_more_than_a_shipped_fit_that_was_cut_short(
    large, jobs, monkeypatch
):
    monkeypatch.setattr(large_fits, "_seconds_left", lambda *_: 0.0)
    trained = fit(process_table(60_000), **DEFAULTS | {"learners": "lightgbm", "max_trials": 1})
    shipped, scored = (job for job in jobs if job.keep)
    trees = len(trained.model.ensemble.members[0][0].predictor.forest.tree_outputs)
    assert scored.rounds <= trees < shipped.rounds
    assert len(scored.split.train) <= len(shipped.split.train) < 60_000
    assert scored.config.params["num_leaves"] <= shipped.config.params["num_leaves"]
    assert scored.config.params["learning_rate"] == shipped.config.params["learning_rate"]
    notes = " ".join(trained.model.card.notes)
    assert "of 60,000 rows" in notes and f"at {trees} of" in notes and "understate" in notes


def test_an_interrupted_halving_repeats_no_trial(large, jobs, tmp_path):
    prepared = prepare(process_table(60_000), max_trials=3, budget=600)
    first, ran = search(prepared, journal=Journal(tmp_path)), len(jobs)
    second = search(prepared, journal=Journal(tmp_path))
    assert len(jobs) == ran == second.resumed
    assert [t.loss for t in second.complete] == [t.loss for t in first.complete]


@pytest.mark.parametrize(
    ("rows", "seconds", "is_large"), [(49_999, 1, False), (50_000, 1, True), (50_000, 60, False)]
)
def test_large_is_relative_to_the_budget(rows, seconds, is_large):
    assert planning.is_large(prepare(process_table(rows)), Budget(seconds, Clock()), 1) == is_large


def test_many_rows_are_split_by_hash_with_rare_classes_spread(monkeypatch):
    monkeypatch.setattr(folds, "_EVEN_ROWS", 5_000)
    frame = process_table(20_000).assign(y=np.repeat(["a", "b", "c"], [19_950, 40, 10]))
    shuffled = frame.sample(frac=1, random_state=0)
    held_out = [f.iloc[prepare(f, holdout=0.2).plan.outer[0].test] for f in (frame, shuffled)]
    assert set(held_out[0].index) == set(held_out[1].index)
    counts = held_out[0].y.value_counts()
    assert (counts["b"], counts["c"]) == (8, 2) and counts["a"] == pytest.approx(3_990, rel=0.05)


def test_frame_workers_and_training_share_one_matrix(monkeypatch, tmp_path):
    monkeypatch.setattr(stages, "MAPPED_CELLS", 0)
    frame = process_table(50_000).astype({"x1": np.float32, "x2": np.float32})
    frame = frame.assign(x2=frame.x2.mask(frame.x2 > 3, 1e35), x3=frame.x3 + 1e9)
    plain, mapped = prepare(frame), prepare(frame, tmp_path)
    pd.testing.assert_frame_equal(mapped.problem.frame, plain.problem.frame)
    np.testing.assert_array_equal(mapped.data.features, plain.data.features)
    assert np.shares_memory(mapped.problem.frame.x1.to_numpy(), mapped.data.features)

    workers, inline = LocalWorkers(tmp_path), InlineWorkers()
    try:
        job = Job(mapped.portfolio.candidates[0].config, EVERY_ROW, keep=True, rounds=5)
        workers.share(mapped.data)
        inline.share(plain.data)
        assert len(list(tmp_path.rglob("features.npy"))) == 1
        members = [pool.submit(job).result().member for pool in (workers, inline)]
    finally:
        workers.close()
    np.testing.assert_allclose(*(m.predict(plain.data.features[:99]) for m in members), atol=1e-6)


def test_a_row_keeps_its_key_in_any_block():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 20))).add_prefix("x")
    frame = frame.mask(frame > 2).assign(tool=np.resize(["a", "b", None], 40_000))
    keys = hash_rows(frame, frame.columns)
    np.testing.assert_array_equal(hash_rows(frame[::-7], frame.columns[::-1]), keys[::-7])


@pytest.mark.servers
def test_a_table_that_training_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "MAPPED_CELLS", 0)
    monkeypatch.setattr(memory, "available_memory", lambda: 500_000_000)
    with pytest.raises(UserError, match=r"not fit in memory.*0\.5 GB.*--window.*--cluster"):
        prepare(process_table())


def test_the_recipe_ships_the_hand_set_model_and_numbers_its_predictions(tmp_path):
    recipe = load_recipe("large-regression").model_dump(exclude_unset=True)
    frame = process_table(3_000)
    trained = fit(frame, **recipe | {"max_trials": 3})
    ((member,),) = trained.model.ensemble.members
    assert member.config.params.items() >= recipe["final"].items()
    assert member.config.transformers == ["minmax"]
    assert 100 < len(member.predictor.forest.tree_outputs) <= 1_000
    assert trained.model.card.score.others["r2"] > 0.9
    assert any("finished 3 of 108 configurations" in note for note in trained.model.card.notes)

    for part in (9, 10):
        frame.to_csv(tmp_path / f"test{part}.csv", index=False)
    output = Path(tmp_path, "predicted.csv")
    predict_to_file(trained.model, str(tmp_path / "test*.csv"), output, ReadOptions())
    written = pd.read_csv(output)
    assert list(written) == ["id", "Predicted"] and written.id.tolist() == list(range(1, 6_001))
    np.testing.assert_allclose(written.Predicted[:3_000], trained.model.predict(frame).prediction)


def test_a_faulty_final_or_file_column_is_named(tmp_path):
    with pytest.raises(UserError, match=r"`final` failed.*num_leaves"):
        fit(process_table(), final={"num_leaves": 0})
    model = fit(process_table(), file_columns={"y": "predicton"}).model
    with pytest.raises(UserError, match=r"'predicton'.*Did you mean 'prediction'"):
        predict_to_file(model, process_table(), tmp_path / "out.csv", ReadOptions())


def test_keys_of_many_values_are_those_of_each():
    random, letters = np.random.default_rng(0), list("aZ07.- \tßİé\n")
    words = ["".join(random.choice(letters, random.integers(5))) for _ in range(5_000)]
    for values in (pd.Index(words), pd.Index(np.arange(-900, 900)), pd.Index(np.arange(2e3) / 2)):
        assert text_keys(values).tolist() == [text_key(value) for value in values.tolist()]


@pytest.mark.parametrize("learner", ["lightgbm", "goss", "parallel_forest"])
def test_changing_the_threads_during_a_fit_costs_no_accuracy(monkeypatch, learner):
    data, clock = prepare(process_table(5_000)).data, itertools.cycle([0, -9, 0, 9])
    params = get_spec(learner).defaults | {"num_leaves": 8, "learning_rate": 0.2}
    monkeypatch.setattr(lightgbm, "_WINDOW_SECONDS", 0)
    monkeypatch.setattr(time, "process_time", clock.__next__)
    fits = [get_learner(learner).fit(data, params, Control(threads=n, rounds=12)) for n in (1, 2)]
    alone, changing = (np.std(fit().predict(data.features)[:, 0] - data.target) for fit in fits)
    assert changing == pytest.approx(alone, rel=0.25) and changing < 0.7 * data.target.std()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_boosting_in_parts_does_as_well_as_on_the_whole(classes):
    data = prepare(process_table(12_000, classes=classes).sort_values("y")).data
    unseen = prepare(process_table(12_000, classes=classes)).data.take(np.arange(2_000))
    params = {"num_leaves": 8, "learning_rate": 0.2}
    whole = lightgbm.fit(data, params, Control(rounds=40))()
    parts = lightgbm.fit(data, params | {"part_rows": 3_000}, Control(rounds=80))()
    losses = [row_losses(unseen.target, m.predict(unseen.features)).mean() for m in (whole, parts)]
    assert losses[1] < 1.05 * losses[0]
    assert len(parts.forest.tree_outputs) == 80 * data.outputs
