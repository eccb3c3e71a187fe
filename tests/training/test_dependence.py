import numpy as np
import pandas as pd
import pytest
from dependent_tables import DEPENDENT, INDEPENDENT, UNCLEAR, codes, lots, wafers_in_lots
from support import fit, prepare, process_table

from lotcast.analysis.labelled import predict_labelled, score_labelled
from lotcast.core.errors import UserError


def table(make, seed=0, scale=1):
    return make(np.random.default_rng(seed), scale)


def has_near_neighbour(frame, split, rows):
    """The share of test rows with a training row whose index, their lot or time, is this near."""
    learnt, tested = np.unique(frame.index[split.train]), frame.index[split.test].to_numpy()
    return np.mean(np.abs(tested[:, None] - learnt).min(axis=1) <= rows)


@pytest.mark.parametrize("name", DEPENDENT)
def test_rows_that_err_together_stay_on_one_side(name):
    frame = table(DEPENDENT[name])
    split = prepare(frame.reset_index(drop=True)).plan.outer[0]
    # Under random folds this is 0.9 or more.
    assert has_near_neighbour(frame, split, 1 if "log" in name else 0) < 0.2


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
    assert lower < score_labelled(model, predict_labelled(model, new)).value < upper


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


@pytest.mark.parametrize("name", UNCLEAR)
def test_in_doubt_the_cautious_score_leads_and_the_note_has_the_other_and_the_flags(name):
    frame = table(UNCLEAR[name]).reset_index(drop=True)
    prepared = prepare(frame)
    (note,) = prepared.notes
    assert prepared.plan.groups.max() + 1 == frame.k.nunique()
    assert "k" in prepared.problem.roles.features and "--keep" in note and "--lot" in note
    known = float(note.partition("and about ")[2].split()[0])
    assert known == pytest.approx(0.5, rel=0.2)
    assert prepare(frame, keep="k").plan.groups is None


def test_a_category_with_many_values_comes_with_the_score_for_new_ones():
    (note,) = prepare(table(INDEPENDENT["40 levels"])).notes
    assert "Took 'k' for a category" in note and "--lot" in note


def test_lots_are_found_in_a_table_that_is_larger_than_the_sample():
    frame = lots(np.random.default_rng(0), readings=4, jitter=0.02, count=200, size=100)
    frame = frame.sample(frac=1, random_state=0)
    assert has_near_neighbour(frame, prepare(frame.reset_index(drop=True)).plan.outer[0], 0) < 0.1


@pytest.mark.parametrize("role", ["lot", "time"])
def test_a_mostly_empty_lot_or_time_is_refused(role):
    frame = process_table(400).assign(k=np.where(np.arange(400) % 10, np.nan, np.arange(400)))
    with pytest.raises(UserError, match=f"{role} column 'k' is empty in 90%"):
        prepare(frame, **{role: "k"})


def test_a_category_that_is_kept_whole_in_doubt_is_still_learnt():
    (make,) = UNCLEAR.values()
    frame, new = table(make), table(make, 1, 3)
    models = (fit(frame, split=split).model for split in ("auto", "random"))
    cautious, usual = (score_labelled(m, predict_labelled(m, new)).value for m in models)
    assert cautious < 1.03 * usual
