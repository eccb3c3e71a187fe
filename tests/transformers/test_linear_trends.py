"""The transformers that let a learner build on a line."""

import numpy as np
import pandas as pd
import pytest
from support import fit, process_table


def spectra(rows, seed):
    """The amount shows in one faint band, under a strong and varying baseline."""
    random, axis = np.random.default_rng(seed), np.linspace(0, 1, 80)
    amount = random.uniform(0, 1, rows)
    baseline = random.normal(size=(rows, 3)) @ [axis**0, axis, axis**2]
    band = 0.01 * np.outer(amount, np.exp(-((axis - 0.4) ** 2) / 0.005))
    readings = baseline + band + random.normal(0, 1e-4, baseline.shape)
    return pd.DataFrame(readings).add_prefix("nm").assign(y=amount)


@pytest.mark.parametrize(
    ("learner", "start"),
    [
        ("linear", {"transformers": ["bounded", "zscore"], "params": {"penalty": "auto"}}),
        ("gaussian_process", {"transformers": ["components"]}),
        ("lightgbm", {"transformers": ["trend"], "params": {"feature_fraction": 1.0}}),
    ],
)
def test_a_faint_band_in_a_spectrum_is_found(learner, start):
    keys = {"learners": learner, "configs": {learner: {"starts": [start]}}, "holdout": 0.2}
    model, new = fit(spectra(250, 0), **keys).model, spectra(200, 1)
    assert (model.predict(new).prediction - new.y).std() < 0.2 * new.y.std()


def test_one_wild_reading_cannot_send_a_line_astray():
    frame = process_table(300).assign(y=lambda rows: 2 * rows.x1)
    model = fit(frame, learners="linear").model
    assert (model.predict(frame).prediction - frame.y).abs().max() < 0.01
    assert model.predict(frame.assign(x1=9_999)).prediction.max() < 3 * frame.y.max()
