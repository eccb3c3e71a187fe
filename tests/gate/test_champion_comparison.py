"""Which rows two trainings are compared on, and what follows."""

import numpy as np
import pandas as pd
import pytest
from gate_simulation import blunt, challenge, production
from support import fit

from lotcast import storage
from lotcast.core.errors import UserError
from lotcast.training.gate.matching import compare_records
from lotcast.training.gate.rule import judge, judge_first

LINEAR = {"learners": "linear"}
POOR = blunt(6_000)


def days(first, last, shifted=False, keep=(), rows=300):
    frame = pd.concat([production(day, rows, shifted) for day in range(first, last)])
    return frame.drop(columns=list({"date", "lot"} - set(keep))).reset_index(drop=True)


def graded(frame):
    return frame.assign(y=np.where(frame.y > 1.2, "Fail", "Pass"))


TABLE = days(0, 10)


@pytest.fixture(scope="module")
def good():
    return fit(TABLE, **LINEAR)


@pytest.fixture(scope="module")
def poor():
    return fit(TABLE, **POOR)


@pytest.fixture(scope="module")
def timed():
    return fit(days(0, 10, keep=["date"]), **LINEAR)


def test_on_the_same_data_only_a_clearly_better_version_wins(good, poor):
    assert challenge(poor, TABLE, **LINEAR)[1].promoted
    assert "It is worse" in challenge(good, TABLE, **POOR)[1].reason
    fitted, decision = challenge(good, TABLE.sample(frac=1, random_state=0), seed=1, **LINEAR)
    assert not decision.promoted
    assert "not clearly better" in decision.reason
    assert decision.compared_rows == len(good.evaluation.rows)
    assert decision.score == pytest.approx(fitted.model.card.score.value)
    assert decision.champion_score == pytest.approx(good.model.card.score.value)


@pytest.mark.parametrize("first", [0, 5, 10], ids=["appended", "rolling", "wholly new"])
def test_newer_data_wins_unless_it_is_worse(good, first):
    frame = days(first, first + 12)
    fitted, decision = challenge(good, frame, **LINEAR)
    assert decision.promoted
    unseen = fitted.evaluation.rows >= 300 * (10 - first)
    assert len(fitted.record.comparison.fresh) == unseen.sum()
    assert not challenge(good, frame, **POOR)[1].promoted


def test_rows_are_recognised_once_the_table_is_large_enough_for_float32(good):
    grown = days(0, 12)
    grown = grown.astype(dict.fromkeys(grown.drop(columns="y").select_dtypes(float), np.float32))
    fitted, decision = challenge(good, grown, **LINEAR)
    assert len(fitted.record.comparison.fresh) == (fitted.evaluation.rows >= len(TABLE)).sum()
    assert decision.promoted


def test_a_new_row_of_a_lot_that_the_champion_knew_is_not_unseen():
    frame = days(0, 10, keep=["lot"])
    champion = fit(frame[::2], **LINEAR)
    for table in (frame, frame[1::2]):
        assert not len(challenge(champion, table, **LINEAR)[0].record.comparison.fresh)
    decision = challenge(champion, frame[1::2], **LINEAR)[1]
    assert not decision.promoted
    assert "Only 0 rows are unseen by both" in decision.reason


def test_rows_go_by_their_inputs_whatever_their_ids_or_other_columns():
    ids = [f"P{number}" for number in range(len(TABLE))]
    champion = fit(TABLE.assign(part=ids), id="part", **LINEAR)
    reused = challenge(champion, days(10, 20).assign(part=ids), id="part", **LINEAR)[0]
    assert not len(reused.record.comparison.shared)
    assert len(reused.record.comparison.fresh) == len(reused.evaluation.rows)

    renamed = TABLE.assign(part=ids[::-1], note=1.5).rename(columns={"x1": "X1"})
    comparison = challenge(champion, renamed, id="part", **LINEAR)[0].record.comparison
    assert len(comparison.shared)
    assert not len(comparison.fresh)
    assert not comparison.newer


def test_a_table_appended_to_itself_brings_no_unseen_rows(good):
    fitted, _ = challenge(good, pd.concat([TABLE, TABLE]), **LINEAR)
    assert not len(fitted.record.comparison.fresh)


def test_changed_labels_never_decide_for_the_version_that_learnt_them(good):
    damaged = TABLE.assign(y=TABLE.y + 3 * (np.arange(len(TABLE)) % 4 == 0))
    assert "It is worse" in challenge(good, damaged, **LINEAR)[1].reason
    assert "clearly better" in challenge(fit(damaged, **LINEAR), TABLE, **LINEAR)[1].reason

    corrected = TABLE.assign(y=TABLE.y + 0.1 * (np.arange(len(TABLE)) % 20 == 0))
    assert challenge(good, corrected, **LINEAR)[1].promoted
    assert "changed target" in challenge(good, TABLE.assign(y=TABLE.y / 10), **LINEAR)[1].reason


def test_a_version_from_a_subset_cannot_win_on_that_subset():
    frame = pd.concat([TABLE, days(10, 20, shifted=True)])
    champion = fit(frame, **LINEAR)
    decision = challenge(champion, frame[3_000:], **LINEAR)[1]
    assert not decision.promoted
    assert "only a part of the champion's rows" in decision.reason
    assert challenge(champion, frame, window="3000", **LINEAR)[1].promoted


def test_older_data_is_refused_but_one_stray_date_does_not_age_all_later_data(timed):
    assert "ends before" in challenge(timed, days(-5, 8, keep=["date"]), **LINEAR)[1].reason
    frame = days(0, 12, keep=["date"])
    frame.loc[7, "date"] = pd.Timestamp("2099-01-01")
    assert challenge(fit(frame[:3_000], **LINEAR), frame.drop(7), **LINEAR)[1].promoted


def test_walking_forward_credits_a_recent_shift(timed):
    frame = pd.concat([days(0, 10, keep=["date"]), days(10, 12, shifted=True, keep=["date"])])
    fitted, decision = challenge(timed, frame, holdout=0.25, **LINEAR)
    assert decision.promoted
    assert "clearly better" in decision.reason
    assert decision.compared_rows == 600
    search, dates = fitted.evaluation.choices.search.plan, frame.date.to_numpy()
    walk = [split for split in search.refits if split.name.startswith("walk")]
    assert len(walk) == 2
    for split in walk:
        assert dates[split.train].max() < dates[split.test].min()
        assert not np.isin(split.test, search.rows).any()


@pytest.mark.parametrize("keep", [["date"], []], ids=["time", "no time"])
@pytest.mark.parametrize(
    "damage", [lambda y: y[::-1], lambda y: 1_000 * y], ids=["scrambled", "wrong unit"]
)
def test_a_night_of_bad_labels_is_not_promoted(good, timed, keep, damage):
    night = days(10, 11, keep=keep)
    frame = pd.concat([days(0, 10, keep=keep), night.assign(y=damage(night.y.to_numpy()))])
    assert not challenge(timed if keep else good, frame, **LINEAR)[1].promoted


def test_a_few_new_rows_in_time_order_wait_for_more(timed):
    frame = days(0, 11, keep=["date"])[:3_010]
    assert not challenge(timed, frame, **LINEAR)[1].promoted


@pytest.mark.parametrize(
    ("frame", "settings", "reason"),
    [
        (TABLE.rename(columns={"y": "z"}), {"target": "z"}, "target changed from 'y' to 'z'"),
        (graded(TABLE), {}, "task changed"),
        (TABLE, {"metric": "mae"}, "metric changed from rmse to mae"),
        (TABLE.assign(x5=TABLE.y + TABLE.x4), {}, "It needs 'x5'"),
        (TABLE.drop(columns="x4"), {}, "The table lacks 'x4'"),
        (TABLE.assign(x4=2 * TABLE.y), {}, "gives the target away"),
        (days(0, 10, keep=["lot"]), {}, "split less strictly"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_changed_problem_stops_promotion_with_the_reason(poor, frame, settings, reason):
    decision = challenge(poor, frame, **LINEAR | settings)[1]
    assert not decision.promoted
    assert reason in decision.reason


def test_changed_classes_and_a_looser_split_stop_promotion(timed):
    frame = graded(TABLE)
    more = frame.assign(y=frame.y.where(TABLE.y > -1.5, "Top"))
    assert "classes changed" in challenge(fit(frame, **LINEAR), more, **LINEAR)[1].reason
    looser = {"split": "random", "ignore": "date"}
    assert "flatters" in challenge(timed, days(0, 12, keep=["date"]), **LINEAR | looser)[1].reason


@pytest.mark.parametrize("metric", ["log_loss", "accuracy", "f1", "roc_auc"])
def test_classes_are_compared_by_the_recipes_metric(metric):
    frame = graded(days(0, 12))
    champion = fit(frame, metric=metric, **LINEAR)
    decision = challenge(champion, frame, ignore="x2", metric=metric, **LINEAR)[1]
    assert not decision.promoted
    assert decision.champion_score == pytest.approx(champion.model.card.score.value)
    assert (decision.score > decision.champion_score) == (metric == "log_loss")


def test_noise_never_becomes_champion_even_against_a_worse_one():
    noise = TABLE.assign(y=TABLE.y.to_numpy()[::-1])
    champion = fit(noise, learners="knn", ensemble="best")
    assert "naive baseline" in judge_first(champion.record).reason
    decision = challenge(champion, noise, **LINEAR)[1]
    assert not decision.promoted
    assert "naive baseline" in decision.reason


def test_floors():
    def decide(frame, **floors):
        return judge_first(fit(frame, floors=floors, **LINEAR).record)

    assert decide(graded(TABLE), recall={"pass": "0.9"}, accuracy=0.8).promoted
    missed = decide(graded(TABLE), recall={"Fail": 0.9})
    assert not missed.promoted
    assert "recall on 'Fail' is 0." in missed.reason
    assert decide(TABLE, rmse=0.6, r2=0.5).promoted
    assert "demands at most 0.4" in decide(TABLE, rmse=0.4).reason


@pytest.mark.parametrize(
    ("floors", "message"),
    [
        ({"recal": 0.5}, "Did you mean 'recall'"),
        ({"rmse": 1}, "no metric for classification"),
        ({"recall": {"Fial": 0.5}}, "Did you mean 'Fail'"),
        ({"accuracy": {"Fail": 0.5}}, "no value per class"),
        ({"recall": 80}, "as a fraction"),
    ],
)
def test_a_bad_floor_is_refused_before_training(floors, message):
    with pytest.raises(UserError, match=message):
        fit(graded(TABLE), floors=floors)


def test_records_alone_give_the_same_decision_and_hold_no_inputs(good, poor, tmp_path):
    storage.write(good.record, tmp_path / "record")
    record = storage.read(tmp_path / "record")
    comparison = compare_records(record, poor.record, came_later=False)
    decision = challenge(poor, TABLE, **LINEAR)[1]
    assert vars(judge(record, poor.record, comparison)) == pytest.approx(vars(decision))
    with np.load(tmp_path / "record.npz") as arrays:
        assert not any(np.isin(TABLE.x1, array).any() for array in arrays.values())
