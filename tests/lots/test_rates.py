from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lot_processes import GRADES, graded, lot_coverage, process_in_lots
from support import fit

from lotcast.analysis.lots.rates import LotTally
from lotcast.core.errors import UserError
from lotcast.operations.batch import predict_to_file
from lotcast.operations.loading import load
from lotcast.tables import ReadOptions

SPEC = {"lower": -1, "upper": 3.5}
KINDS = ("rate", "parts", "lower", "upper")


@pytest.fixture(scope="module")
def grades():
    return fit(graded(process_in_lots(3_000, 1, 0)).drop(columns="lot"), grades=GRADES).model


@pytest.fixture(scope="module")
def regression():
    return fit(process_in_lots(3_000, 1, 0).drop(columns="lot"), spec=SPEC).model


@pytest.fixture(scope="module")
def with_lots():
    return fit(graded(process_in_lots(120, 25, 0, 0.5, effect=1)), grades=GRADES).model


@pytest.fixture(params=["grades", "regression"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def rows():
    """Lots of many sizes, with their parts mixed up."""
    frame = process_in_lots(600, 1, 1)
    return frame.assign(lot=np.random.default_rng(0).geometric(0.1, len(frame)))


def with_section(model, **section):
    return replace(model, card=replace(model.card, recipe={"lot_rates": section}))


def of_kind(table, kind):
    return table.filter(regex=f"^{kind}_").to_numpy()


def test_columns(grades, regression, rows):
    per_grade = [f"{kind}_{grade}" for grade in GRADES for kind in KINDS]
    flags = ["unusual_reason", "unusual"]
    assert list(grades.predict_lots(rows, "lot")) == ["lot", "n", *per_grade, *flags]
    per_side = [f"{kind}_{side}" for side in ("in_spec", "out_of_spec") for kind in KINDS]
    means = ["mean", "mean_lower", "mean_upper"]
    assert list(regression.predict_lots(rows, "lot")) == [
        "lot",
        "n",
        *means,
        *per_side,
        "ppm",
        "ppk",
        *flags,
    ]


def test_lots_sum_up_their_rows_in_order_of_first_appearance(model, rows):
    table, by_lot = (
        model.predict_lots(rows, "lot"),
        model.predict(rows).groupby(rows.lot, sort=False),
    )
    assert table.lot.tolist() == rows.lot.unique().tolist()
    assert table.n.tolist() == by_lot.size().tolist()
    pairs = {"mean": "prediction", "rate_in_spec": "p_in_spec"}
    for column, source in (
        pairs if model.spec else {f"rate_{g}": f"p_{g}" for g in GRADES}
    ).items():
        assert table[column].to_numpy() == pytest.approx(by_lot[source].mean().to_numpy())
    rate, parts, lower, upper = (of_kind(table, kind) for kind in KINDS)
    assert parts.sum(axis=1).tolist() == table.n.tolist()
    assert ((lower >= 0) & (lower <= rate) & (rate <= upper) & (upper <= 1)).all()


def test_a_lot_depends_neither_on_other_lots_nor_on_batches(model, rows):
    table = model.predict_lots(rows, "lot")
    for at in (0, 5, len(table) - 1):
        alone = model.predict_lots(rows[rows.lot == table.lot[at]], "lot")
        assert alone.iloc[0].tolist() == table.iloc[at].tolist()
    tally = LotTally(model, "lot")
    for batch in (rows[:1], rows[1:250], rows[250:]):
        tally.add(batch)
    pd.testing.assert_frame_equal(tally.table(), table, check_exact=True)


def test_a_saved_model_gives_the_same(model, rows, tmp_path):
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert again.predict_lots(rows, "lot").equals(model.predict_lots(rows, "lot"))
    assert again.predict(rows).equals(model.predict(rows))


def test_ids_stay_as_written_and_rows_without_one_are_counted(grades, rows, tmp_path):
    ids = ["007", "7", None, "1.10", "1.1", "A b", "a B ", None, "007"]
    rows[:9].assign(lot=ids).to_csv(tmp_path / "in.csv", index=False)
    output = tmp_path / "out.csv"
    written = predict_to_file(grades, tmp_path / "in.csv", output, ReadOptions(), lot="LOT")
    table = pd.read_csv(output, dtype={"lot": str}, keep_default_na=False)
    assert table.lot.tolist() == ["007", "7", "", "1.10", "1.1", "A b"]
    assert table.n.tolist() == [2, 1, 2, 1, 1, 2]
    assert "Counted 2 rows without a 'lot' as one lot." in written.notes


def test_a_feature_or_a_clashing_name_can_be_the_lot(grades, rows):
    assert sorted(grades.predict_lots(rows, "tool").tool) == ["a", "b", "c"]
    assert list(grades.predict_lots(rows.assign(n=1), "n"))[:2] == ["input_n", "n"]


def test_a_missing_lot_column_is_refused_with_a_hint(grades, with_lots, rows):
    assert grades.predict_lots(rows).equals(grades.predict_lots(rows, "lot"))
    with pytest.raises(UserError, match=r"Training had no lots.*--lot.*'lots'"):
        grades.predict_lots(rows.rename(columns={"lot": "lots"}))
    with pytest.raises(UserError, match=r"lack the lot column 'lots'. Did you mean 'lot'"):
        grades.predict_lots(rows, "lots")
    with pytest.raises(UserError, match=r"lack the lot column 'lot'.*--lot"):
        with_lots.predict_lots(rows.drop(columns="lot"))
    with pytest.raises(UserError, match="no rows"):
        grades.predict_lots(rows[:0], "lot")


def test_a_recipe_counts_rounds_and_names(grades, rows):
    usual = grades.predict_lots(rows, "lot")
    counted = with_section(grades, method="count").predict_lots(rows, "lot")
    is_good = (grades.predict(rows).prediction == "Good").groupby(rows.lot, sort=False)
    assert counted.parts_Good.tolist() == is_good.sum().tolist()
    assert counted.rate_Good.tolist() == is_good.mean().tolist()
    columns = {"Good share": "rate_good", "size": "n"}
    named = with_section(grades, lot="lot", round_to_parts=True, columns=columns).predict_lots(rows)
    assert list(named) == ["lot", "Good share", "size"]
    assert named["Good share"].tolist() == ((usual.rate_Good * usual.n).round() / usual.n).tolist()


def assert_covers(model, lots):
    for figures in lot_coverage(model, graded(lots) if model.target.classes else lots).values():
        assert figures["coverage"] >= 0.87
        assert figures["excess"] <= 1.25


@pytest.mark.parametrize("likeness", [0, 0.9, 1])
def test_intervals_cover_random_lots_and_lots_of_similar_settings(model, likeness):
    assert_covers(model, process_in_lots(1_000, 40, 2, likeness))


def test_intervals_cover_strong_lot_effects(with_lots):
    assert_covers(with_lots, process_in_lots(800, 40, 2, 0.5, effect=1))


def test_a_mix_of_production_lots_varies_less(with_lots):
    parts = graded(process_in_lots(400, 25, 3, 0.5, effect=1))
    parts["box"] = np.random.default_rng(0).permutation(len(parts)) // 25
    assert 0.87 < lot_coverage(with_lots, parts, "box")["classes"]["coverage"] < 0.95


def test_drift_counts_as_a_lot_effect():
    history = process_in_lots(60, 50, 0, effect=1).drop(columns="lot")
    model = fit(history.assign(minute=range(len(history))), time="minute").model
    assert lot_coverage(model, process_in_lots(400, 30, 1, effect=1))["mean"]["coverage"] > 0.8


def test_capability_includes_the_noise(regression):
    lots = process_in_lots(30, 2_000, 4, likeness=0.9)
    table, values = regression.predict_lots(lots, "lot"), lots.groupby("lot", sort=False).y
    margin = np.minimum(values.mean() - SPEC["lower"], SPEC["upper"] - values.mean())
    assert np.abs(table.ppk - (margin / values.std() / 3).to_numpy()).mean() < 0.05
    assert table.ppm.to_numpy() == pytest.approx(1e6 * table.rate_out_of_spec.to_numpy())
