import numpy as np
import pandas as pd
import pytest
from dependent_tables import two_dates
from lot_processes import noisy_process
from scipy import stats
from support import fit, process_table

from lotcast.core.errors import UserError
from lotcast.metrics.uncertainty import design_effect
from lotcast.models.intervals import Noise, Scale

SPEC = {"lower": -1, "upper": 3.5}


@pytest.fixture(scope="module", params=["step", "slope", "corner"])
def process(request):
    model = fit(noisy_process(4_000, 0, request.param)[0], spec=SPEC).model
    rows, spread = noisy_process(20_000, 1, request.param)
    return model, rows, model.predict(rows), spread


def test_intervals_cover_quiet_and_noisy_regions_alike(process):
    _, rows, told, spread = process
    inside = rows.y.between(told.lower, told.upper)
    for region in (spread <= np.quantile(spread, 0.3), spread >= np.quantile(spread, 0.8)):
        assert 0.87 <= inside[region].mean() <= 0.93


def test_the_predicted_yield_is_within_two_points(process):
    _, rows, told, spread = process
    for region in (spread <= np.median(spread), spread > np.median(spread)):
        actual = rows.y[region].between(*SPEC.values()).mean()
        assert told.p_in_spec[region].mean() == pytest.approx(actual, abs=0.02)


def test_a_row_predicts_the_same_alone(process):
    model, rows, told, _ = process
    assert list(told)[:4] == ["prediction", "lower", "upper", "p_in_spec"]
    for at in (0, 17, 19_999):
        assert model.predict(rows.iloc[[at]]).equals(told.iloc[[at]])
    assert model.predict(rows[:0]).empty


def test_missing_and_unseen_values_get_an_interval(process):
    model, rows, _, _ = process
    told = model.predict(rows[:3].assign(x1=[np.nan, 1e20, 0], x3=np.nan, tool="new"))
    assert ((told.lower < told.prediction) & (told.prediction < told.upper)).all()
    assert told.p_in_spec.between(0, 1).all()


def test_even_noise_gets_a_nearly_even_width():
    rows, _ = noisy_process(2_000, 0, "even")
    told = fit(rows).model.predict(rows)
    assert np.divide(*(told.upper - told.lower).quantile([0.9, 0.1])) < 1.4


@pytest.mark.parametrize("spec", [{"lower": 0}, {"upper": 1}, {"lower": 0.5, "upper": 2}])
def test_the_yield_is_right_for_rounded_measurements(spec):
    train, test = (noisy_process(n, n, "even")[0].round({"y": 0}) for n in (3_000, 10_000))
    model = fit(train, spec=spec, task="regression").model
    actual = model.spec.holds(test.y).mean()
    assert model.predict(test).p_in_spec.mean() == pytest.approx(actual, abs=0.02)


def test_values_that_pile_up_on_a_limit_are_in_spec():
    rows = process_table(1_000)
    model = fit(rows.assign(y=rows.y.clip(lower=0)), spec={"lower": 0}).model
    assert model.predict(process_table(1_000, seed=1)).p_in_spec.mean() > 0.98


def test_a_process_without_noise():
    rows = pd.DataFrame({"tool": ["a", "b"] * 50, "y": [1.5, 2.5] * 50})
    model = fit(rows, task="regression", keep="tool", spec={"upper": 2}).model
    assert model.predict(rows[:2]).p_in_spec.to_numpy() == pytest.approx([1, 0], abs=0.01)
    assert np.isfinite(model.predict_lots(rows, "tool").select_dtypes("number")).all(axis=None)


@pytest.mark.parametrize("rows", [19, 60, 400])
def test_the_limits_cover_on_average_however_few_the_errors(rows):
    samples = np.random.default_rng(0).exponential(size=(300, rows)) - 1
    noises = [Noise.of(errors, Scale(1.0, []), rows) for errors in samples]
    shares = [np.diff(stats.expon.cdf([noise.low + 1, noise.high + 1])) for noise in noises]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.012)


@pytest.mark.parametrize("lots", [12, 60])
def test_the_limits_allow_for_how_few_errors_are_independent(lots):
    random, shares = np.random.default_rng(0), []
    for _ in range(200):
        errors = 0.95 * random.normal(size=lots).repeat(20) + 0.31 * random.normal(size=20 * lots)
        independent = len(errors) / design_effect(np.abs(errors), np.arange(len(errors)) // 20)
        noise = Noise.of(errors, Scale(1.0, []), len(errors), independent)
        shares.append(np.diff(stats.norm.cdf([noise.low, noise.high])))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.02)


def test_a_slow_error_is_not_taken_for_uneven_noise():
    models = [fit(two_dates(np.random.default_rng(seed))).model for seed in range(3)]
    assert sum(bool(model.noise.scale.factors) for model in models) <= 1


def test_tails_go_on_past_the_errors_seen():
    noise = Noise.of(stats.norm.ppf(np.arange(1, 1_000) / 1_000), Scale(1.0, []), 999)
    assert noise.deviate(0, np.array([-5, 4.0]), 1) == pytest.approx([5, -4], rel=0.06)


def test_a_chance_in_spec_needs_limits():
    noise = Noise.of(np.arange(30.0), Scale(1.0, []), 30)
    with pytest.raises(UserError, match="no spec limits"):
        noise.chance_in_spec(np.zeros((1, 1)), np.zeros(1))


def test_small_tables_are_not_covered_too_widely():
    rows, _ = noisy_process(5_000, 99, "even")
    told = [fit(noisy_process(400, seed, "even")[0]).model.predict(rows) for seed in range(4)]
    assert 0.87 <= np.mean([rows.y.between(t.lower, t.upper) for t in told]) <= 0.93


@pytest.mark.parametrize("sign", [1, -1])
def test_predictions_and_intervals_stop_where_rows_pile_up(sign):
    def defects(seed):
        return process_table(800, seed).assign(y=lambda rows: sign * (rows.y - 0.5).clip(lower=0))

    model, new = fit(defects(0)).model, defects(1)
    told = model.predict(new)
    assert (sign * told.prediction).min() == (sign * told[["lower", "upper"]]).min(axis=None) == 0
    assert 0.87 < new.y.between(told.lower, told.upper).mean() < 0.98


def test_an_end_that_thins_out_is_no_limit():
    line = process_table(400).assign(y=lambda rows: (10 + 2 * rows.x1).round())
    model = fit(line, learners="linear", task="regression").model
    assert model.predict(line.assign(x1=-6)).prediction.max() < line.y.min()
