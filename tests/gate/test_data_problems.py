"""Bad data is held back with its cause, and a real change is not mistaken for it."""

import numpy as np
import pandas as pd
import pytest
from dependent_tables import lots
from gate_simulation import FAULTS, challenge, production
from support import fit

from lotcast.training.gate.matching import compare_records
from lotcast.training.gate.rule import judge

LINEAR = {"learners": "linear"}
ROWS = 200


def days(count, time=True):
    frame = pd.concat([production(day, ROWS, False) for day in range(count)], ignore_index=True)
    return frame.drop(columns=["lot"] + ["date"] * (not time))


def since(day, frame):
    return frame.index >= day * ROWS


@pytest.fixture(scope="module")
def champions():
    return {time: fit(days(10, time), **LINEAR) for time in (True, False)}


@pytest.mark.parametrize("time", [True, False], ids=["time", "no time"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("newest 60 labels off by 10", "Their 'y' may be wrong"),
        ("a day's labels off by 3", "Their 'y' may be wrong"),
        ("a day's input in other units", "'x1' in other units"),
        ("an input exported in other units", "'x1' in other units"),
        ("a weak input exported in other units", "'x3' in other units"),
        ("all exported in other units", "'x1', 'y' in other units"),
        ("a sensor empty for ten days", "'x2' is empty in 2,000 new rows"),
        ("a sensor stuck for ten days", "'x2' is stuck at 0"),
    ],
)
def test_bad_data_is_held_back_with_its_cause(champions, time, fault, cause):
    decision = challenge(champions[time], FAULTS[fault](days(12, time), ROWS), **LINEAR)[1]
    assert decision.cause == "data problem" and not decision.promoted
    assert cause in decision.reason


def test_known_rows_whose_labels_are_now_off_are_held_back(champions):
    table = FAULTS["newest 60 labels off by 10"](days(10), ROWS)
    assert challenge(champions[True], table, **LINEAR)[1].cause == "data problem"


def test_a_window_that_holds_only_the_dead_sensor_is_held_back(champions):
    table = FAULTS["a sensor empty for ten days"](days(20), ROWS)
    decision = challenge(champions[True], table, window="10d", **LINEAR)[1]
    assert decision.cause == "data problem" and "'x2' is empty" in decision.reason


def test_bad_labels_that_stay_in_the_table_hold_back_later_nights_too(champions):
    table = days(13)
    table.loc[2_140:2_199, "y"] += 10
    fitted, decision = challenge(champions[True], table, **LINEAR)
    assert decision.cause == "data problem" and "2027-03-11" in decision.reason
    assert decision.score > 1.05 * decision.champion_score and decision.compared_rows == 400
    other = fit(days(11), **LINEAR).record
    comparison = compare_records(fitted.record, other, came_later=True)
    assert judge(fitted.record, other, comparison).cause == "data problem"


@pytest.mark.parametrize(("time", "offset", "nights"), [(True, 10, 4), (False, 3, 2)])
def test_an_offset_that_lasts_is_followed(champions, time, offset, nights):
    def decide(count):
        table = days(10 + count, time)
        table["y"] += offset * since(10, table)
        return challenge(champions[time], table, **LINEAR)[1]

    assert decide(nights - 1).cause == "data problem"
    assert decide(nights).promoted


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(x1=3 * t.x1 + 20, y=t.y + 2 * t.x1 + 20),
        lambda t: t.assign(x2=1.0, y=t.y + 0.8 * (1 - t.x2)),
        lambda t: t.assign(x4=np.nan),
    ],
    ids=["a set point moves", "a set point is held", "an idle sensor dies"],
)
def test_a_change_that_the_target_follows_is_no_fault(champions, change):
    table = days(20)
    table = pd.concat([table[~since(10, table)], change(table[since(10, table)])])
    assert challenge(champions[True], table, **LINEAR)[0].record.comparison.data_problem is None


def test_too_little_evidence_is_neither_worse_nor_a_fault():
    def table(count):
        return pd.concat([production(day, 30, False, lot_effect=0.5) for day in range(count)])

    decision = challenge(fit(table(10), **LINEAR), table(12), **LINEAR)[1]
    assert decision.cause == "too little evidence"
    assert "too little evidence" in decision.reason and "worse" not in decision.reason


def test_scores_from_random_folds_and_from_whole_groups_are_not_compared():
    table = lots(np.random.default_rng(0)).reset_index(drop=True)
    cautious, flattered = fit(table, **LINEAR), fit(table, split="random", **LINEAR)
    assert "flatters" in challenge(cautious, table, split="random", **LINEAR)[1].reason
    assert "split less strictly" in challenge(flattered, table, **LINEAR)[1].reason
