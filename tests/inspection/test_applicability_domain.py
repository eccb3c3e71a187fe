import numpy as np
import pandas as pd
import pytest
from support import fit

from lotcast.core.dataset import Dataset
from lotcast.models.applicability_domain import ApplicabilityDomain
from lotcast.simulate import bonding_line


@pytest.fixture(scope="module")
def model():
    made = pd.date_range("2026-01-01", periods=1_000, freq="h")
    return fit(bonding_line(1_000).assign(made=made), "strength", split="random").model


@pytest.fixture
def rows():
    return bonding_line(2_000, seed=1).assign(made=pd.Timestamp("2030-01-01"))


def test_later_rows_of_the_same_process_are_usual(model, rows):
    predictions = model.predict(rows)
    assert predictions.columns[-1] == "unusual"
    assert predictions.unusual.mean() < 0.003
    assert (predictions.unusual_reason != "").equals(predictions.unusual)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"oven_c": 356}, "oven_c is far above its training range"),
        ({"noise_3": -1e30}, "noise_3 is far below its training range"),
        ({"primer": "Z"}, "primer is a category that training never saw"),
        ({"primer": " "}, "primer is empty"),
        ({"made": pd.NaT}, "made is empty"),
        ({"oven_c": 195, "oven_probe_c": 165}, "oven_probe_c does not fit the other columns"),
    ],
)
def test_rows_far_outside_are_flagged_with_the_reason(model, rows, change, reason):
    with pytest.warns(UserWarning) as warned:
        predictions = model.predict(rows.head(50).assign(**change))
    assert f"{reason} (50 rows)" in str(warned[0].message)
    assert predictions.unusual.all()
    assert all(reason in text for text in predictions.unusual_reason)
    assert not predictions.unusual_reason.str.contains("cure_min").any()


@pytest.mark.parametrize(("count", "width"), [(40, 5), (300, 400), (5_000, 30)])
def test_long_tails_and_many_columns_raise_few_alarms(count, width):
    values = np.random.default_rng(0).lognormal(size=(count + 2_000, width)).astype(np.float32)
    data = Dataset(values[:count], np.zeros(count), np.zeros(width, int), 0)
    domain = ApplicabilityDomain.of(data, width, list(range(width)))

    def flagged(features):
        return len({row for *_, rows in domain.violations(features) for row in rows}) / 2_000

    assert flagged(values[count:]) < (0.1 if count < 1_000 else 0.01)
    assert flagged(values[count:] + 1_000) == 1
