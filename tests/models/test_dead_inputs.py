import numpy as np
import pandas as pd
import pytest
from coating_line import coating_line
from support import ROOT, fit

import lotcast
from lotcast.operations.batch import predict_to_file
from lotcast.simulate import production_line
from lotcast.tables import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NEW = coating_line(3_000, seed=1, lot_size=10)
IN_SPEC = NEW.y.between(49, 55)


@pytest.fixture(scope="module")
def model():
    training = coating_line(lot_size=10)
    training.loc[:2, "speed"] = np.nan
    return fit(training, lot="lot", spec={"lower": 49, "upper": 55}).model


def without(*names, rows=NEW):
    return rows.assign(**dict.fromkeys(names, np.nan))


def covers(lower, values, upper):
    return values.reset_index(drop=True).between(lower, upper).mean()


#: With the least RMSE that the remaining columns allow.
@pytest.mark.parametrize(
    ("dead", "least"),
    [(["speed"], 1.63), (["bath_c"], 0.82), (["tool"], 0.8), (["bath_c", "probe_c"], 2.1)],
)
def test_the_remaining_columns_predict_and_the_interval_covers(model, dead, least):
    told = model.predict(without(*dead))
    assert np.sqrt(np.square(told.prediction - NEW.y).mean()) < 1.08 * least
    assert covers(told.lower, NEW.y, told.upper) == pytest.approx(0.9, abs=0.03)
    sure = told.p_in_spec > 0.7
    assert told.p_in_spec[sure].mean() == pytest.approx(IN_SPEC[sure].mean(), abs=0.04)
    assert told.unusual.all()
    assert set(told.unusual_reason) == {"; ".join(f"{name} is empty" for name in dead)}


@pytest.mark.parametrize("dead", ["speed", "ph"])
def test_lot_intervals_cover_whether_or_not_a_lot_shares_the_value(model, dead):
    lots = model.predict_lots(without(dead))
    means = NEW.y.groupby(NEW.lot, sort=False).mean()
    assert covers(lots.mean_lower, means, lots.mean_upper) == pytest.approx(0.9, abs=0.06)
    assert set(lots.unusual_reason) == {f"{dead} is empty (10 of 10 rows)"}


def test_lots_of_equal_settings_are_covered_although_training_had_no_lots():
    model = fit(coating_line(800, lot_size=1).drop(columns="lot"), learners="linear").model
    settings = coating_line(200, seed=2, lot_size=1)
    lots = model.predict_lots(without("speed", rows=settings.loc[settings.index.repeat(10)]), "lot")
    assert covers(lots.mean_lower, settings.y, lots.mean_upper) > 0.82


def test_class_probabilities_stay_calibrated():
    model = fit(coating_line().assign(y=lambda rows: (rows.y > 52).astype(int)), lot="lot").model
    chances = model.predict_proba(without("bath_c", "probe_c")).max(axis=1)
    is_right = model.predict(without("bath_c", "probe_c")).prediction == (NEW.y > 52)
    assert chances.mean() == pytest.approx(is_right.mean(), abs=0.03)


def test_a_row_gets_the_same_answer_in_any_batch(model):
    rows = NEW.head(40).copy()
    names = list(model.preprocessor.kinds)
    rows[names] = rows[names].mask(np.random.default_rng(0).random((40, len(names))) < 0.3)
    rows.loc[0, names] = np.nan
    together = model.predict(rows)
    alone = pd.concat([model.predict(rows.iloc[[at]]) for at in range(len(rows))])
    pd.testing.assert_frame_equal(together, alone, rtol=1e-6)
    assert together.unusual.equals(rows.isna().any(axis=1))


@pytest.mark.parametrize("every", [4, 25])
def test_an_empty_cell_that_meant_something_keeps_its_meaning(every):
    training = coating_line(1_000).assign(y=lambda rows: rows.y + 10 * (rows.index % every == 0))
    training.loc[::every, "flow"] = np.nan
    told = fit(training, lot="lot").model.predict(without("flow").head(200))
    assert (told.prediction - NEW.y).mean() == pytest.approx(10, abs=1)
    assert not told.unusual.any()


def test_reasons_add_up_to_the_same_prediction_and_name_the_column(model):
    rows = without("speed").head(20)
    reasons, told = model.explain(rows), model.predict(rows)
    total = reasons.baseline + reasons.filter(like="effect").sum(axis=1)
    np.testing.assert_allclose([reasons.prediction, total], [told.prediction] * 2)
    assert reasons.effect_speed.abs().max() < 0.4
    assert reasons.unusual_reason.equals(told.unusual_reason)
    per_lot = model.explain(rows, per_lot=True)
    assert set(per_lot.unusual_reason) == {"speed is empty (10 of 10 rows)"}


def test_python_and_the_command_give_the_same_notes(model, tmp_path):
    rows = without("speed").head(200).astype({"ph": object})
    rows.loc[3, "ph"] = "fault"
    rows.to_csv(source := tmp_path / "rows.csv", index=False)
    notes = predict_to_file(model, source, tmp_path / "out.csv", ReadOptions()).notes
    assert "'fault'" in notes[0]
    assert notes[1] == "Unusual rows: speed is empty (200 rows); ph is empty (1 row)."
    for given in (rows, source):
        with pytest.warns(UserWarning) as warned:
            assert model.predict(given).attrs["notes"] == notes
        assert [str(warning.message) for warning in warned] == notes
    assert model.predict_lots(rows).attrs["notes"] == notes


def test_a_released_model_widens_its_ranges_too():
    model = lotcast.load(ROOT / "tests/saved_models/format-1/amount")
    rows = production_line(100, 2, seed=3)
    blind = without("cooling_s", "hold_pressure_bar", rows=rows)
    for method in (model.predict, model.predict_measurements):
        usual, wider = (
            (told.filter(like="upper").to_numpy() - told.filter(like="lower").to_numpy()).mean()
            for told in (method(rows), method(blind))
        )
        assert wider > 1.2 * usual
