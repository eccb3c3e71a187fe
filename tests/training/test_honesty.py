"""The reported score must not flatter the model."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import InlineWorkers, fit, process_table

from lotcast.analysis.labelled import predict_labelled, score_labelled
from lotcast.metrics.scores import METRICS
from lotcast.metrics.uncertainty import relative_advantage
from lotcast.models.card import Score
from lotcast.training.learning_curve import for_shipped_model


def test_noise_scores_no_better_than_the_baseline():
    gains = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(400, 200))).add_prefix("x")
        fitted = fit(frame.assign(y=random.integers(0, 2, 400)))
        held_out, metric = fitted.evaluation.held_out, fitted.evaluation.prepared.problem.metric
        gain = relative_advantage(metric, held_out.predictions, held_out.baseline, held_out.units)
        assert gain.bound(0.01) < 0
        gains.append(gain.value)
    assert np.mean(gains) <= 0


def lots_with_a_strong_effect(lots, seed):
    random = np.random.default_rng(seed)
    frame = process_table(lots * 20, seed)
    frame["batch"] = np.repeat([f"B{seed}-{lot}" for lot in range(lots)], 20)
    # A lot-level reading lets a model recognise a lot, and says nothing about new ones.
    frame["room_temperature"] = np.repeat(random.normal(21, 2, lots), 20)
    return frame.assign(y=frame.y + np.repeat(random.normal(0, 1.5, lots), 20))


def test_the_default_score_matches_the_loss_on_new_lots():
    frame, new = lots_with_a_strong_effect(150, 0), lots_with_a_strong_effect(600, 1)
    model, flattered = fit(frame).model, fit(frame, split="random").model
    actual = score_labelled(model, predict_labelled(model, new)).value
    assert model.card.split == "lot"
    assert model.card.score.interval[0] < actual < model.card.score.interval[1]
    assert flattered.card.score.interval[1] < 0.7 * actual


def test_held_out_labels_have_no_part_in_their_predictions():
    frame = process_table(3_000)
    first = fit(frame)
    scored = first.evaluation.prepared.plan.outer[0].test
    frame.loc[scored, "y"] = np.random.default_rng(0).normal(5, 5, len(scored))
    second = fit(frame)
    before, after = (
        f.evaluation.held_out.predictions.predicted[: len(scored)] for f in (first, second)
    )
    np.testing.assert_array_equal(before, after)


def test_a_small_tables_folds_are_scored_by_choices_that_never_saw_them():
    evaluation = fit(process_table(1_200)).evaluation
    plan = evaluation.prepared.plan
    assert sorted(evaluation.rows) == list(plan.rows) and len(evaluation.ensembles) == 3
    for split, choice in zip(plan.outer, evaluation.choices.held_out, strict=True):
        assert sorted(choice.validation.rows) == list(split.train)
    # Three folds are predicted by new fits and two by the trials, which must come to the same.
    errors = evaluation.held_out.predictions.truth - evaluation.held_out.predictions.chosen
    assert errors[:720].std() == pytest.approx(errors[720:].std(), rel=0.15)


def test_the_shipped_model_learns_from_the_held_out_rows_too():
    frame = process_table(3_000).assign(when=np.arange(3_000) // 10)
    frame.loc[2_700:, ["tool", "y"]] = ["new", 20.0]
    model = fit(frame, time="when").model
    assert model.card.score.value > 10
    assert model.predict(frame.tail(50)).prediction.min() > 12


def test_a_small_tables_score_is_that_of_the_shipped_model():
    new, ratios, held = process_table(3_000, 99), [], []
    for seed in range(12):
        model = fit(process_table(300, seed)).model
        score, actual = model.card.score, score_labelled(model, predict_labelled(model, new)).value
        ratios.append(score.value / actual)
        held.append(score.interval[0] < actual < score.interval[1])
    assert 0.97 < np.mean(ratios) < 1.1 and np.mean(held) >= 0.9


def test_further_rows_widen_only_the_better_end_of_the_interval():
    def ends(metric, value, baseline, gain):
        score = Score(metric, value, [value - 0.1, value + 0.1], baseline, {}, 100)
        return for_shipped_model(score, METRICS[metric], gain).interval

    assert ends("rmse", 1, 2, 0) == ends("rmse", 1, 1, 0.2) == pytest.approx([0.87, 1.13])
    assert ends("rmse", 1, 2, 0.2) == pytest.approx([0.87 * 0.9, 1.13])
    assert ends("accuracy", 0.75, 0.5, 0.2) == pytest.approx([0.62, 0.88 + 0.012])


class FaultyRefits(InlineWorkers):
    """Fits on all 400 rows come out shifted."""

    def submit(self, job):
        future = super().submit(job)
        if len(job.split.train) < 400 or (outcome := future.result()) is None:
            return future
        scale = replace(outcome.member.scale, centre=outcome.member.scale.centre + 1)
        shifted = Future()
        shifted.set_result(replace(outcome, member=replace(outcome.member, scale=scale)))
        return shifted


def test_a_refit_that_is_worse_than_its_score_is_not_shipped():
    sound, model = (fit(process_table(400), workers=w).model for w in (None, FaultyRefits()))
    actual = score_labelled(model, predict_labelled(model, process_table(3_000, 1))).value
    assert model.card.score.interval[0] < actual < model.card.score.interval[1]
    assert ["went wrong" in str(m.card.notes) for m in (sound, model)] == [False, True]


def test_pairs_do_not_take_a_reading_per_lot_for_a_category():
    frame = lots_with_a_strong_effect(60, 0).round({"room_temperature": 1})
    configs = {"linear": {"starts": [{"transformers": ["pairs"], "params": {"penalty": 0.001}}]}}
    model = fit(frame, learners="linear", configs=configs, lot="batch").model
    assert "went wrong" not in str(model.card.notes)
    assert (model.predict(frame).prediction - frame.y).std() < model.card.score.value


def slow_process(rows, seed):
    """Sensors and an unmeasured disturbance that all wander, logged without a time column."""
    random = np.random.default_rng(seed)
    wander = lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], random.normal(size=(rows, 6)), axis=0)
    return pd.DataFrame(wander[:, :5]).add_prefix("x").assign(y=wander[:, 0] + wander[:, 5])


def test_a_log_without_a_time_column_is_not_flattered():
    frame, later = slow_process(2_500, 0), slow_process(20_000, 1)
    model, flattered = fit(frame).model, fit(frame, split="random").model
    actual = score_labelled(model, predict_labelled(model, later)).value
    assert any("in stretches of" in note for note in model.card.notes)
    assert model.card.score.interval[0] < actual < model.card.score.interval[1]
    assert flattered.card.score.interval[1] < 0.8 * actual


def test_a_heavy_tailed_target_says_that_its_rmse_may_be_far_higher():
    frame = process_table(400).assign(y=lambda rows: np.exp(1.3 * rows.x1 + 0.2 * rows.x3))
    card = fit(frame.drop(columns="x3")).model.card
    assert card.score.interval[1] > 2 * card.score.value and "heavy tail" in str(card.notes)
