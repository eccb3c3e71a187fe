import warnings

import numpy as np
import pandas as pd
import pytest
from dependent_tables import (
    DEPENDENT,
    INDEPENDENT,
    codes,
    lots,
    wafers_in_lots,
    with_category,
)
from support import fit, prepare, process_table

from lotcast.analysis.labelled import predict_labelled, score_labelled
from lotcast.core.errors import UserError


def table(make, seed=0, scale=1):
    return make(np.random.default_rng(seed), scale)


def loss(model, rows):
    return score_labelled(model, predict_labelled(model, rows)).value


def coverage(model, rows):
    told = model.predict(rows)
    return rows.y.between(told.lower, told.upper).mean()


def has_near_neighbour(frame, split, rows):
    """The share of test rows with a training row whose index, their lot or time, is this near."""
    learnt, tested = np.unique(frame.index[split.train]), frame.index[split.test].to_numpy()
    return np.mean(np.abs(tested[:, None] - learnt).min(axis=1) <= rows)


@pytest.mark.parametrize("name", DEPENDENT)
def test_rows_that_err_together_stay_on_one_side(name):
    frame = table(DEPENDENT[name])
    split = prepare(frame.reset_index(drop=True)).plan.outer[0]
    # Under random folds this is 0.9 or more. A path without an order often crosses its regions.
    most = 0.5 if name == "log, shuffled" else 0.2
    assert has_near_neighbour(frame, split, 1 if "log" in name else 0) < most


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_keep_random_folds_and_all_their_columns(name):
    frame = table(INDEPENDENT[name]).reset_index(drop=True)
    prepared = prepare(frame)
    assert prepared.plan.groups is None and prepared.plan.order is None
    assert prepared.problem.roles.features == list(frame.columns.drop("y"))
    assert prepared.leaks == []


def test_the_score_matches_the_loss_on_new_lots_that_have_no_column():
    make = DEPENDENT["lots with noisy readings, shuffled"]
    model = fit(table(make).reset_index(drop=True)).model
    new = table(make, 1, 10).reset_index(drop=True)
    lower, upper = model.card.score.interval
    assert lower < loss(model, new) < upper


def test_the_coarsest_level_that_matters_is_the_lot():
    frame = table(wafers_in_lots).reset_index(drop=True)
    roles = prepare(frame).problem.roles
    assert roles.lot == "lot_id" and "wafer_id" not in roles.features
    frame["cart"] = codes(np.random.default_rng(0), pd.factorize(frame.lot_id)[0] // 2)
    assert prepare(frame).problem.roles.lot == "lot_id"


def test_a_given_lot_stays_the_lot_and_coarser_ones_stay_whole_too():
    frame = table(wafers_in_lots)
    prepared = prepare(frame.reset_index(drop=True), lot="wafer_id")
    assert prepared.problem.roles.lot == "wafer_id"
    assert prepared.plan.groups.max() + 1 == frame.wafer_id.nunique()
    assert has_near_neighbour(frame, prepared.plan.outer[0], 0) == 0


def test_a_column_that_is_only_named_like_a_lot_gives_way():
    frame = table(DEPENDENT["numbered lots"]).reset_index(drop=True)
    frame["heat"] = np.random.default_rng(0).integers(1, 7, len(frame))
    roles = prepare(frame).problem.roles
    assert roles.lot == "ref" and "heat" in roles.features


def test_a_date_that_every_lot_spans_is_not_the_time():
    days = pd.to_timedelta(np.random.default_rng(0).integers(0, 5, 600), "D")
    frame = process_table(600).assign(batch=np.arange(600) // 50, due=pd.Timestamp(2026) + days)
    assert prepare(frame).plan.kind == "lot"


@pytest.mark.parametrize("levels", [40, 120])
def test_in_doubt_the_score_is_for_new_values_and_known_ones_lose_nothing(levels):
    frame, known = (table(with_category("k", levels), seed) for seed in (0, 1))
    model, usual = (fit(frame, split=split).model for split in ("auto", "random"))
    (note,) = model.card.notes
    assert f"rmse is {usual.card.score.value:.3f}" in note and "--keep" in note
    assert model.predict(known).prediction.equals(usual.predict(known).prediction)
    new = known.assign(k="other")
    lower, upper = model.card.score.interval
    assert usual.card.score.interval[1] < lower < loss(model, new) < upper
    with warnings.catch_warnings(action="ignore"):
        assert all(0.85 < coverage(model, rows) < 0.95 for rows in (known, new))
    assert prepare(frame, keep="k").problem.structure.doubtful is None


def test_a_doubtful_category_that_a_reading_gives_away_stays_whole():
    frame = table(with_category("k", 40))
    readings = np.random.default_rng(1).normal(size=40)
    prepared = prepare(frame.assign(width=readings[pd.factorize(frame.k)[0]]))
    (note,) = prepared.notes
    assert prepared.plan.groups.max() + 1 == 40 and "--keep" in note and "--lot" in note
    assert float(note.partition("and about ")[2].split()[0]) == pytest.approx(0.5, rel=0.2)


def test_stretches_that_cannot_be_long_enough_get_gaps_between_them():
    frame = table(DEPENDENT["log of 8 machines in turn"])
    for split in prepare(frame.reset_index(drop=True)).plan.outer:
        assert has_near_neighbour(frame, split, 25) == 0


def test_lots_are_found_in_a_table_that_is_larger_than_the_sample():
    frame = lots(np.random.default_rng(0), readings=4, jitter=0.02, count=200, size=100)
    frame = frame.sample(frac=1, random_state=0)
    assert has_near_neighbour(frame, prepare(frame.reset_index(drop=True)).plan.outer[0], 0) < 0.1


@pytest.mark.parametrize("role", ["lot", "time"])
def test_a_mostly_empty_lot_or_time_is_refused(role):
    frame = process_table(400).assign(k=np.where(np.arange(400) % 10, np.nan, np.arange(400)))
    with pytest.raises(UserError, match=f"{role} column 'k' is empty in 90%"):
        prepare(frame, **{role: "k"})
