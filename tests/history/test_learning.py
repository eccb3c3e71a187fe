"""What a history learns of a simulated plant whose delays are known."""

import numpy as np
import pandas as pd
import pytest
from plant_processes import plant
from support import fit, prepare

from lotcast import UserError
from lotcast.analysis.labelled import predict_labelled, score_by_segment, score_labelled
from lotcast.analysis.monitoring.verdict import check_rows
from lotcast.analysis.report.page import render_report
from lotcast.history.durations import parse_duration
from lotcast.simulate import COLUMN_DELAYS, wander
from lotcast.training.gate.champion_comparison import Champion

pytestmark = pytest.mark.filterwarnings("ignore:Unusual rows", "ignore:Where an input")
LAB = {"time": "time", "lab_delay": "30min"}


def rmse(model, rows, truth=None):
    errors = model.predict(rows).prediction - (rows.y if truth is None else truth)
    return np.sqrt(np.square(errors).mean())


def coverage(predicted, truth):
    return truth.between(predicted.lower, predicted.upper)[truth.notna()].mean()


def test_it_finds_each_sensors_dead_time_and_smoothing(column):
    found = {d.sensor: (d.dead_time / 60, d.smoothing / 60) for d in column[0].history.delays}
    assert found == COLUMN_DELAYS


def test_it_follows_a_drift_that_a_static_model_misses(column):
    model, frame = column
    static = fit(frame[:6_000], time="time").model
    assert rmse(model, frame[6_000:]) < min(0.4, rmse(static, frame[6_000:]) / 3)
    assert 0.87 < coverage(model.predict(frame[6_000:]), frame.y[6_000:]) < 0.93
    advice = [note for note in static.card.notes if "would cut the error" in note]
    assert "Add --history." in advice[0] and "Add --lab-delay 5min" in advice[1]


def test_independent_rows_get_no_advice():
    frame = plant(600, memory=0).assign(y=lambda rows: rows.feed + rows.other_0**2 / 40)
    assert not any("--lab-delay" in note for note in fit(frame, time="time").model.card.notes)


def test_readings_alone_come_close_to_the_noise_and_need_no_results():
    frame = plant(9_000, every=20, drift=0)
    model = fit(frame[:6_000], time="time", history=True).model
    assert rmse(model, frame[6_000:].drop(columns="y"), frame.y[6_000:]) < 0.26


def test_results_in_rows_of_their_own_give_the_same_model(column):
    frame = column[1][:3_000]
    apart = pd.concat([frame.drop(columns="y"), frame[["time", "y"]].dropna()], ignore_index=True)
    together, joined = (prepare(rows, **LAB).data for rows in (frame, apart))
    np.testing.assert_allclose(joined.features, together.features, atol=1e-5)


def test_the_baseline_is_the_best_of_the_last_results():
    random = np.random.default_rng(0)
    frame = plant(1_500).assign(y=50 + 5 * wander(random, 0.999, 1_500))
    trained = fit(frame[:1_000], time="time", lab_delay="1min")
    model, steps = trained.model, frame.y.diff()
    assert model.card.score.baseline == pytest.approx(steps.std(), rel=0.1)
    assert not model.findings.checks.beats_baseline and not model.card.leaks
    later = score_labelled(model, predict_labelled(model, frame[1_000:]))
    assert later.baseline == pytest.approx(np.sqrt(np.square(steps[1_000:]).mean()), rel=1e-3)


@pytest.mark.parametrize("wild", [[500.0], [-999.0] * 12, [58.0]])
def test_wild_results_do_not_derail_it(column, wild):
    model, rows = column[0], column[1][6_000:7_000]
    spoilt = rows.copy()
    spoilt.loc[6_200 + 5 * np.arange(len(wild)), "y"] = wild
    assert rmse(model, spoilt, rows.y) < 1.03 * rmse(model, spoilt.mask(spoilt != rows), rows.y)


@pytest.mark.parametrize(("step", "settled"), [(6, 6_300), (60, 6_700)])
def test_a_true_step_is_followed(column, step, settled):
    model, rows = column[0], column[1][6_000:7_000].copy()
    rows.loc[6_200:, "y"] += step
    errors = (model.predict(rows).prediction - rows.y).loc[settled : settled + 200]
    assert abs(errors.mean()) < step / 12


def test_intervals_widen_while_the_lab_is_silent(column):
    model, rows = column[0], column[1][6_000:]
    is_silent = (np.arange(len(rows)) % 600) >= 200
    predicted = model.predict(rows.assign(y=rows.y.mask(is_silent)))
    width = (predicted.upper - predicted.lower).to_numpy().reshape(-1, 600).mean(axis=0)
    assert width[220] < width[300] < width[599] and width[599] > 1.5 * width[220]
    assert coverage(predicted[is_silent], rows.y[is_silent]) > 0.8


def test_a_dead_sensor_is_flagged_and_still_covered(column):
    model, rows = column[0], column[1][6_000:6_600]
    predicted = model.predict(rows.assign(feed=rows.feed.where(rows.index < 6_100)))[150:]
    assert predicted.unusual_reason.str.contains("feed is empty").all()
    assert coverage(predicted, rows.y[150:]) > 0.85


def test_a_row_without_a_time_is_answered_on_its_own(column):
    model, rows = column[0], column[1][6_000:6_100]
    undated = pd.concat([rows, rows[:2].assign(time=pd.NaT, y=70.0)], ignore_index=True)
    predicted = model.predict(undated).prediction
    assert (
        predicted.notna().all() and (predicted[:100] == model.predict(rows).prediction.array).all()
    )


def test_classes_gain_from_earlier_results():
    frame = plant(3_000, drift=0)
    frame["y"] += 2 * wander(np.random.default_rng(1), 0.99, 3_000)
    frame["y"] = np.where(frame.y > frame.y.quantile(0.7), "fail", "pass")
    later = frame[2_000:]

    def loss(**settings):
        chances = fit(frame[:2_000], time="time", **settings).model.predict(later).p_fail
        return -np.log(np.where(later.y == "fail", chances, 1 - chances)).mean()

    assert loss(lab_delay="3min") < 0.7 * loss()


def test_late_measurements_of_earlier_rows_help():
    frame = plant(3_000, every=10, drift=0)
    level = 2 * wander(np.random.default_rng(5), 0.97, 3_000)
    frame = frame.assign(y=frame.y + level, moisture=level)
    plain, late = (
        fit(frame[:2_400], time="time", lab_delay="2min", **{key: "moisture"}).model
        for key in ("ignore", "late")
    )
    assert rmse(late, frame[2_400:]) < 0.7 * rmse(plain, frame[2_400:])
    assert "earlier moisture" in [delay.sensor for delay in late.history.delays]


def test_each_segment_has_its_own_history_score_and_drivers(tools):
    model, later = tools
    alone = later[later.tool == "A"]
    assert model.predict(alone).prediction.equals(model.predict(later).prediction[alone.index])
    segments = {segment.name: segment for segment in model.findings.segments}
    assert next(iter(segments["A"].drivers)) == "feed"
    assert next(iter(segments["B"].drivers)) == "other_0"
    scores = score_by_segment(model, predict_labelled(model, later))
    assert len(scores) == 2 and all(s.score < 0.45 and s.score < s.baseline / 2 for s in scores)


def test_segments_need_no_time():
    frame = plant(1_500, memory=0).drop(columns="time").assign(line=np.arange(1_500) % 2 + 1)
    frame["y"] = (
        np.where(frame.line == 1, frame.feed, frame.steam)
        + frame.other_0.sample(frac=1, random_state=0).array / 3
    )
    segments = fit(frame, segment="line").model.findings.segments
    assert {s.name: next(iter(s.drivers)) for s in segments} == {"1": "feed", "2": "steam"}


def test_drivers_reasons_and_settings_speak_of_sensors(column):
    model, frame = column
    directions = {driver.label: driver.direction for driver in model.findings.drivers}
    assert set(directions) == {*frame.columns[1:-1], "earlier y"}
    assert directions["feed"] == "y is higher at higher values (after 17min)"
    reasons = model.explain(frame[6_000:6_200])
    parts = reasons.filter(like="effect_").sum(axis=1) + reasons.baseline
    np.testing.assert_allclose(parts, model.predict(frame[6_000:6_200]).prediction, rtol=1e-5)
    assert reasons.effect_feed[17:].corr(frame.feed[6_000:6_200].shift(17)) > 0.95
    best = model.recommend(maximize=True, vary=["feed", "reflux"]).to_frame().iloc[0]
    assert best.feed > 21 and best.reflux < 19.5
    page = render_report(model)
    assert "<b>steam</b> acts after 5min, smoothed over 10min" in page and "<polygon" in page


def test_monitoring_and_the_gate_use_the_champions_own_history(column):
    frame = column[1]
    first = fit(frame[:5_000], **LAB)
    assert check_rows(first.model, frame[5_000:]).loss.rows == 800
    record = fit(frame[:8_000], champion=Champion("1", first.model, first.record), **LAB).record
    fresh, expected = record.comparison.fresh, first.model.predict(frame[5_000:8_000]).prediction
    expected = expected[frame.y.notna()][-len(fresh) :]
    np.testing.assert_allclose(fresh.champion.chosen, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "has_dates", "span"),
    [("30s", True, 30), ("10min", True, 600), ("2 Hours", True, 7_200), ("1.5", False, 1.5)],
)
def test_durations(text, has_dates, span):
    assert parse_duration(text, "--lab-delay", has_dates) == span


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lab_delay": "2"}, "Add its unit"),
        ({"lab_delay": "5m"}, "no duration"),
        ({"time": None, "split": "random"}, "need each row's time"),
        ({"time": "feed"}, "holds plain numbers"),
        ({"segment": "tol"}, "tol"),
    ],
)
def test_bad_settings_name_their_cause(change, message):
    with pytest.raises(UserError, match=message):
        prepare(plant(200), **LAB | change)
