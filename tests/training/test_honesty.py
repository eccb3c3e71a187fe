"""The reported score must not flatter the model."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import fit, process_table

from lotcast.analysis.labelled import predict_labelled, score_labelled
from lotcast.metrics.uncertainty import relative_advantage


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
