"""A skewed target's logarithm competes, and predictions keep to the target's limits."""

import numpy as np
import pandas as pd
import pytest
from support import fit, prepare, process_table

from lotcast.core.errors import UserError
from lotcast.models.folder import load_model


def skewed(rows, seed, noise=0.2):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=np.exp(frame.a + 0.5 * frame.b + random.normal(0, noise, rows)))


def takes_logarithm(model):
    return [fits[0].config.takes_logarithm for fits in model.ensemble.members]


def test_a_multiplicative_target_is_learnt_on_its_logarithm(tmp_path):
    new, inside = skewed(20_000, 99), []
    best = np.exp(new.a + 0.5 * new.b + 0.02)
    for seed in range(4):
        fit(skewed(400, seed), learners="linear", max_trials=4).model.save(tmp_path / str(seed))
        told = load_model(tmp_path / str(seed)).predict(new)
        assert (told.prediction - new.y).std() < 1.15 * (best - new.y).std()
        assert told.lower.min() > 0
        inside.append(new.y.between(told.lower, told.upper))
    for region in (best < best.quantile(0.2), best > best.quantile(0.99)):
        assert np.mean(inside, axis=0)[region].mean() == pytest.approx(0.9, abs=0.06)


def test_the_logarithm_predicts_the_mean_and_not_the_median():
    model = fit(skewed(2_000, 0, noise=0.8), learners="linear", max_trials=4, ensemble="best").model
    new = skewed(50_000, 1, noise=0.8)
    assert takes_logarithm(model) == [True]
    assert model.predict(new).prediction.mean() == pytest.approx(new.y.mean(), rel=0.08)


def test_the_logarithm_loses_where_effects_add_up():
    frame = process_table(400).assign(tool=["a"] * 360 + ["b"] * 40)
    frame["y"] = 5 + frame.x1 + 20 * (frame.tool == "b") + frame.y / 10
    trained = fit(frame, learners="linear", max_trials=4, ensemble="best", split="random")
    assert any(trial.config.takes_logarithm for trial in trained.evaluation.choices.search.complete)
    assert takes_logarithm(trained.model) == [False]


def test_the_few_largest_rows_do_not_spoil_the_small_ones():
    model, new = fit(skewed(400, 0), max_trials=6, ensemble="stack").model, skewed(5_000, 1)
    small = new[np.exp(new.a + 0.5 * new.b) < 0.2]
    assert np.median(np.abs(model.predict(small).prediction / small.y - 1)) < 0.2


def test_a_skewed_target_may_be_zero():
    frame = skewed(300, 0).round({"y": 0})
    trained = fit(frame, task="regression", max_trials=6)
    assert {trial.state for trial in trained.evaluation.choices.search.trials} == {"complete"}
    assert trained.model.predict(frame).lower.min() == 0


@pytest.fixture(scope="module")
def yields():
    return process_table(300).assign(y=lambda rows: 50 + 10 * rows.x1 + rows.y)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_keeps_its_sign(yields, sign):
    model = fit(yields.assign(y=sign * yields.y), learners="linear").model
    told = model.predict(yields.assign(x1=-8))
    assert (sign * told[["prediction", "lower", "upper"]] > 0).all(axis=None)


def test_a_range_bounds_predictions_and_overrules_the_sign(yields):
    limits = {"lower": -5, "upper": 100}
    model = fit(yields, learners="linear", range=limits, spec={"upper": 100}).model
    low, high = (model.predict(yields.assign(x1=x1)) for x1 in (-8, 8))
    assert (low.prediction.min(), low.lower.min()) == (-5, -5)
    assert (high.prediction.max(), high.upper.max()) == (100, 100)
    assert high.p_in_spec.min() == 1
    assert model.predict_lots(yields.assign(x1=8), "tool").mean_upper.max() == pytest.approx(100)


def test_a_range_is_checked_against_the_labels(yields):
    frame = yields.assign(y=yields.y.mask(yields.index == 6, 104))
    with pytest.raises(UserError, match="`range` of 0 to 100 in 1 row, such as 104 in row 7"):
        prepare(frame, range={"lower": 0, "upper": 100})
    with pytest.raises(UserError, match="`range` limits a numeric target"):
        prepare(process_table(classes=2), range={"lower": 0})
