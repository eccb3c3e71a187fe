import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from support import prepare, process_table

from lotcast.core.errors import UserError
from lotcast.training.budget import Budget, Clock
from lotcast.training.tuning.planning import plan_folds


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.integers(20, 3_000),
    classes=st.sampled_from([0, 2, 5]),
    lots=st.sampled_from([None, 3, 7, 60]),
    times=st.sampled_from([None, 3, 12, 500]),
    refit=st.sampled_from(["all", "folds"]),
)
def test_no_split_mixes_lots_or_looks_ahead(rows, classes, lots, times, refit):
    frame, keys = process_table(rows, rows, classes), {"split": "random", "refit": refit}
    if lots:
        frame["batch"], keys["lot"] = np.arange(rows) * lots // rows, "batch"
    if times:
        frame["when"], keys["time"] = np.arange(rows) * times // rows, "when"
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    try:
        prepared = prepare(frame, **keys)
    except UserError as error:
        assert lots and times and "at least 3" in str(error)
        return
    search = plan_folds(prepared, Budget(30, Clock()), 2, ())

    scored = np.concatenate([split.test for split in prepared.plan.outer])
    assert len(set(scored)) == len(scored)
    for split in [] if prepared.plan.is_cross_validated else search.folds:
        assert not set(scored) & {*split.train, *split.test}
    for outer, parts in zip(prepared.plan.outer, search.held_out, strict=False):
        assert not any(set(outer.test) & set(part.train) for part in parts)
    for split in [*prepared.plan.outer, *search.folds]:
        train, test = frame.iloc[split.train], frame.iloc[split.test]
        assert len(train) and len(test) and not set(split.train) & set(split.test)
        if lots:
            assert not set(train.batch) & set(test.batch)
        if times:
            ends = frame.groupby("batch").when.transform("max") if lots else frame.when
            assert train.when.max() < ends.iloc[split.test].min()


def test_a_few_hundred_rows_are_all_scored_with_classes_spread():
    frame = process_table(300).assign(y=["fail"] * 10 + ["pass"] * 290)
    outer = prepare(frame).plan.outer
    assert sorted(np.concatenate([split.test for split in outer])) == list(range(300))
    assert [(split.test < 10).sum() for split in outer] == [2] * 5


def test_holdout_sets_one_split_of_that_share():
    (split,) = prepare(process_table(1_000), holdout=0.3).plan.outer
    assert len(split.test) == 300


def test_held_out_rows_depend_on_neither_order_nor_seed():
    frame = process_table(3_000, classes=2)
    shuffled = frame.sample(frac=1, random_state=1).reset_index(drop=True)
    first, second = prepare(frame).plan.outer[0], prepare(shuffled, seed=5).plan.outer[0]
    assert set(frame.x1[first.test]) == set(shuffled.x1[second.test])


def test_copies_of_a_row_stay_together_unless_the_split_is_random():
    frame = pd.concat([process_table(200)] * 2, ignore_index=True)
    for split in prepare(frame).plan.outer:
        assert not set(frame.x1[split.train]) & set(frame.x1[split.test])
    assert prepare(frame, split="random").plan.groups is None


def test_rows_that_repeat_by_chance_are_not_copies():
    assert prepare(process_table(500, classes=2).round()).plan.groups is None
