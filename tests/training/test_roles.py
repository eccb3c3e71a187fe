import numpy as np
import pandas as pd
import pytest
from support import prepare, process_table

from lotcast.core.errors import UserError

ROWS = 300
RANDOM = np.random.default_rng(0)


def roles_with(columns, **keys):
    return prepare(process_table(ROWS).assign(**columns), **keys).problem.roles


def test_ids_and_constants_are_left_out_and_named():
    frame = process_table(ROWS).assign(
        counter=np.arange(ROWS),
        serial_no=[f"S{number}" for number in range(ROWS)],
        plant="north",
        spare=np.nan,
        weight=RANDOM.choice(10**6, ROWS, replace=False),
    )
    prepared = prepare(frame)
    assert prepared.problem.roles.features == ["x1", "x2", "x3", "tool", "weight"]
    assert prepared.problem.roles.id == "serial_no"
    assert "Left out as ids: 'counter', 'serial_no'." in prepared.notes
    assert "Left out as constant: 'plant'." in prepared.notes
    assert "Left out as empty: 'spare'." in prepared.notes
    assert "counter" in prepare(frame, keep="counter").problem.roles.features


@pytest.mark.parametrize("name", ["batch", "Lot ID", "LotNo", "api_batch", "heat_no", "批号"])
def test_an_evident_lot_is_adopted(name):
    lots = {name: RANDOM.integers(0, 30, ROWS)}
    assert roles_with(lots).lot == name
    assert name not in roles_with(lots).features
    assert roles_with(lots, split="random").lot is None


@pytest.mark.parametrize("name", ["batch_size", "age_group", "slot", "specific heat", "pilot"])
def test_a_name_that_only_resembles_a_lot_stays_a_feature(name):
    assert name in roles_with({name: RANDOM.integers(0, 30, ROWS)}).features


def test_a_code_that_never_returns_is_a_lot_whatever_its_name():
    assert roles_with({"auftrag": [f"A{row // 10}" for row in range(ROWS)]}).lot == "auftrag"


def test_an_evident_time_is_adopted_and_is_no_feature():
    dates = {"made": pd.date_range("2026-01-01", periods=ROWS, freq="h")}
    assert roles_with(dates).time == "made"
    assert "made" not in roles_with(dates).features
    assert "made" in roles_with(dates, split="random").features
    assert roles_with({"year": 2011 + np.arange(ROWS) // 60}).time == "year"
    assert roles_with({"year": RANDOM.integers(2011, 2016, ROWS)}).time is None


def test_column_lists_take_globs_and_names_with_commas_or_brackets():
    columns = {"a, b": RANDOM.random(ROWS), "t[0]": RANDOM.random(ROWS)}
    assert roles_with(columns, ignore=["a, b", "t[0]", "X1,x2"]).features == ["x3", "tool"]
    assert roles_with({}, late="x*").late == ["x1", "x2", "x3"]
    with pytest.raises(UserError, match="Did you mean 'tool'"):
        roles_with({}, ignore="tol")


@pytest.mark.parametrize(("window", "rows"), [("100", 100), ("2d", 48), ("1 week", 168)])
def test_window_keeps_recent_rows(window, rows):
    frame = process_table(ROWS).assign(made=pd.date_range("2026-01-01", periods=ROWS, freq="h"))
    problem = prepare(frame.sample(frac=1, random_state=0), window=window).problem
    assert sorted(problem.frame.made) == list(frame.made[-rows:])


@pytest.mark.parametrize(
    ("classes", "leak"),
    [
        (0, lambda y: 3 * y + RANDOM.normal(0, 0.02, ROWS)),
        (0, lambda y: np.exp(3 * y)),
        (3, lambda y: y.str.upper()),
        (2, lambda y: (y == "class 1") + RANDOM.random(ROWS) / 2),
        (2, lambda y: np.where(y == "class 1", RANDOM.random(ROWS), np.nan)),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(classes, leak):
    frame = process_table(ROWS, classes=classes)
    frame["verdict"] = leak(frame.y)
    assert prepare(frame).leaks == ["verdict"]
    for setting in ("keep", "late", "ignore"):
        assert prepare(frame, **{setting: "verdict"}).leaks == []


def test_strong_features_sorted_tables_and_lot_level_columns_are_no_leak():
    frame = process_table(ROWS, classes=2).sort_values("y")
    assert prepare(frame).leaks == []
    per_lot = process_table(60).assign(batch=np.arange(60))
    assert prepare(per_lot.loc[per_lot.index.repeat(20)]).leaks == []
