import numpy as np
import pytest
from support import prepare, process_table

ROWS = 600
RANDOM = np.random.default_rng(0)
NOMINAL = RANDOM.choice([10.0, 12, 14, 16], ROWS)
NOISE = RANDOM.normal(size=ROWS)


@pytest.mark.parametrize(
    "pair",
    [
        lambda y: (NOMINAL, NOMINAL + y),
        lambda y: (NOMINAL, 25.4 * (NOMINAL - y + 0.03 * NOISE)),
        lambda y: (NOMINAL**3, NOMINAL**3 * y),
        lambda y: (np.char.add("size ", NOMINAL.astype(str)), NOMINAL + y),
        lambda y: (NOMINAL, (NOMINAL + y).where(NOISE < 1)),
    ],
)
def test_two_columns_that_give_the_target_away_together_are_named(pair):
    frame = process_table(ROWS).assign(y=lambda rows: rows.y + 10)
    frame["nominal"], frame["measured"] = pair(frame.y)
    assert sorted(prepare(frame).leaks) == ["measured", "nominal"]
    assert prepare(frame, late="measured").leaks == []


def test_a_verdict_is_given_away_by_a_measurement_and_its_limit():
    frame = process_table(ROWS).assign(limit=NOMINAL, measured=NOMINAL + NOISE - 1)
    frame["y"] = np.where(frame.measured > frame.limit, "fail", "pass")
    assert prepare(frame).leaks == ["limit", "measured"]


@pytest.mark.parametrize("weight", [0.3, 1, 2])
def test_two_causes_of_a_precise_process_are_no_leak(weight):
    frame = process_table(ROWS)
    assert prepare(frame.assign(y=frame.x1 + weight * frame.x2 + 0.05 * NOISE)).leaks == []


def test_a_single_dominant_driver_raises_a_question_and_is_no_leak():
    frame = process_table(ROWS)
    assert prepare(frame).notes == []
    frame["x3"] = frame.y + 0.25 * NOISE
    prepared = prepare(frame)
    assert prepared.leaks == [] and "'x3' alone explains 9" in prepared.notes[0]
    assert prepare(frame, keep="x3").notes == []
