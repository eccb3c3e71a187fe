"""A row's prediction depends on nothing from its future, nor on how the rows are handed over."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fit

from lotcast.analysis.model import Model
from lotcast.models import journal
from lotcast.models.folder import load_model

pytestmark = pytest.mark.filterwarnings("ignore:Unusual rows", "ignore:Where an input")
seeded = settings(max_examples=12, derandomize=True, deadline=None)
DELAY = pd.Timedelta("10min")
ANSWER = ["prediction", "lower", "upper"]


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours[ANSWER], theirs[ANSWER], rtol=1e-7)


@seeded
@given(st.integers(0, 299), st.integers(0, 2**31))
def test_later_readings_and_unknown_results_change_nothing(tools, row, seed):
    model, frame = tools[0], tools[1][:300]
    now, random, changed = frame.time.iloc[row], np.random.default_rng(seed), frame.copy()
    is_other = (frame.time >= now) & (frame.index != frame.index[row])
    for name in ("feed", "steam", "reflux", "other_0"):
        changed.loc[is_other, name] = random.normal(20, 3, is_other.sum())
    unknown = frame.time > now - DELAY
    for name in ("y", "moisture"):
        changed.loc[unknown, name] = random.choice([np.nan, 0, 55, 1e6], unknown.sum())
    assert_same(model.predict(changed).iloc[[row]], model.predict(frame).iloc[[row]])


def test_a_result_counts_from_the_instant_that_it_is_known(column):
    model, frame = column[0], column[1][6_000:6_100].copy()
    before = model.predict(frame).prediction
    frame.loc[6_010, "y"] += 0.5
    assert (model.predict(frame).prediction != before).idxmax() == 6_040


@seeded
@given(st.integers(0, 2**31))
def test_row_order_and_batch_size_do_not_matter(tools, seed):
    model, frame, random = tools[0], tools[1][:300], np.random.default_rng(seed)
    whole, feed = model.predict(frame), model.live()
    assert_same(model.predict(frame.sample(frac=1, random_state=random)).sort_index(), whole)
    cuts = [0, *np.unique(random.integers(1, 300, 12)), 300]
    parts = [feed.predict(frame[start:end]) for start, end in pairwise(cuts)]
    assert_same(pd.concat(parts), whole)


@seeded
@given(st.integers(0, 2**31))
def test_rows_that_arrive_late_are_worked_in(tools, seed):
    model, frame, random = tools[0], tools[1][:200], np.random.default_rng(seed)
    arrival = np.argsort(np.arange(180) + random.exponential(25, 180))
    feed = model.live()
    for part in np.array_split(arrival, 15):
        feed.predict(frame.iloc[part])
    assert_same(feed.predict(frame[180:]), model.predict(frame)[180:])


def test_overlap_with_the_training_rows_changes_nothing(column):
    model, frame = column
    start = frame.time[6_000]
    assert_same(model.predict(frame, since=start), model.predict(frame[6_000:]))
    assert model.predict(frame, since=str(start)).time.tolist() == frame.time[6_000:].tolist()


def stream(feed, frame, rows, resend=False):
    """Readings as they are made, and each result half an hour later."""
    answers = []
    for row in rows:
        if row >= 6_030 and pd.notna(frame.y[row - 30]):
            feed.predict(frame.loc[[row - 30], slice(None) if resend else ["time", "y"]])
        answers.append(feed.predict(frame.loc[[row]].drop(columns="y")))
    return pd.concat(answers)


@pytest.mark.parametrize("resend", [False, True])
def test_a_feed_answers_as_a_batch_does_across_restarts(column, tmp_path, monkeypatch, resend):
    model, frame = column
    monkeypatch.setattr(journal, "_KEPT_VALUES", 150)
    model.save(tmp_path / "model")
    answers = []
    for start in (6_000, 6_020, 6_090):
        feed = Model.of(load_model(tmp_path / "model")).live(tmp_path / "state")
        end = {6_000: 6_020, 6_020: 6_090, 6_090: 6_120}[start]
        answers.append(stream(feed, frame, range(start, end), resend))
        feed.close()
    assert_same(pd.concat(answers), model.predict(frame[6_000:6_120]))


def test_a_new_version_takes_up_the_rows_since_its_training(column, tmp_path):
    model, frame = column
    model.live(tmp_path / "state").predict(frame[6_000:6_900])
    newer = fit(frame[:6_500].drop(columns="other_1"), time="time", lab_delay="30min").model
    answer = newer.live(tmp_path / "state").predict(frame[6_900:7_000])
    assert_same(answer, newer.predict(frame[6_500:7_000])[400:])


def test_a_feed_stays_bounded(column, tmp_path, monkeypatch):
    model, frame = column
    monkeypatch.setattr(journal, "_KEPT_VALUES", 2_000)
    feed = model.live(tmp_path / "state")
    for start in range(6_000, 9_000, 30):
        feed.predict(frame[start : start + 30])
    (track,) = feed._tracks.values()
    assert sum(map(len, track.logs)) < 1_500 and len(track.states) < 12
    feed.close()
    assert (tmp_path / "state").stat().st_size < 300_000
    with pytest.warns(match="not remembered: 1 row"):
        feed.predict(frame[6_000:6_001])
