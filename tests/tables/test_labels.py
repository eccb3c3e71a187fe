"""Which labels are the same one."""

import numpy as np
import pandas as pd
import pytest
from shared_data import SHARED_DATA, needs_shared

from lotcast.models.lots.totals import LotNumbers
from lotcast.models.preprocessing import fit_preprocessor
from lotcast.models.row_keys import hash_labels
from lotcast.tables import read_table


def lots_found(rows):
    category = fit_preprocessor(rows, list(rows)).categories[0]
    found = (
        hash_labels(rows.lot, rows),
        LotNumbers().of(rows.lot, rows),
        category.encode(rows.lot),
    )
    return {len(set(keys)) for keys in found}


@pytest.mark.parametrize("seed", range(5))
def test_letter_case_tells_lots_apart_only_where_their_rows_differ(seed):
    random = np.random.default_rng(seed)
    lot = random.permutation(np.repeat(np.arange(20), 10))
    rows = pd.DataFrame(random.normal(size=(20, 4))[lot] + random.normal(0, 0.1, (200, 4)))
    rows = rows.add_prefix("x")
    names = np.array([f"{letter}{number}" for number in range(10) for letter in "Aa"])
    assert lots_found(rows.assign(lot=names[lot])) == {20}
    careless = [f"{random.choice(['L', 'l'])}{number}" for number in lot]
    assert lots_found(rows.assign(lot=careless)) == {20}


def test_ids_that_would_repeat_stay_apart():
    assert len(set(hash_labels(pd.Series(["a1", "A1", "b1"])))) == 3
    assert hash_labels(pd.Series(["a1"])) == hash_labels(pd.Series(["A1 "]))


@needs_shared
def test_alloys_stay_apart_and_careless_typing_does_not():
    steels = read_table(SHARED_DATA / "design/steels.csv").frame
    assert lots_found(steels.rename(columns={"Alloy code": "lot"})) == {95}
    bands = read_table(SHARED_DATA / "messy/bands.data").frame
    for column in fit_preprocessor(bands, list(bands)).categories:
        assert len(column.levels) == bands[column.name].str.lower().nunique()


def test_booleans_match_one_and_zero():
    (flag,) = fit_preprocessor(pd.DataFrame({"on": [True, True, False]}), ["on"]).categories
    for values in ([1, 0], [1.0, 0.0], ["1", "0"], ["TRUE", "false"]):
        assert flag.encode(pd.Series(values)).tolist() == [0, 1]
