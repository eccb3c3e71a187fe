import numpy as np
import pandas as pd
import pytest
from support import fit, lotcast_json, process_table

from lotcast import UserError
from lotcast.analysis.inspection.shapley import Explainer


def table(classes=0):
    frame = process_table(1_200, classes=classes, noise=0.1)
    return frame.assign(
        lot=[f"{n % 40:03}" for n in frame.index], id=[f"p{n}" for n in frame.index]
    )


@pytest.fixture(scope="module")
def models():
    return {classes: fit(table(classes)).model for classes in (0, 2, 3)}


def total(explained):
    return explained.filter(regex="^(baseline|effect_|other_effects)").sum(axis=1).to_numpy()


@pytest.mark.parametrize("references", [1, 3, 16])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_contributions_add_up_to_the_prediction(models, classes, references):
    rows = table().iloc[40:0:-1].assign(x2=lambda rows: rows.x2.mask(rows.x1 > 1))
    explained = models[classes].explain(rows, references=references)
    predicted = models[classes].predict(rows)
    assert explained[["id", "prediction"]].equals(predicted[["id", "prediction"]])
    expected = predicted.prediction
    if classes:
        expected = [predicted.at[row, f"p_{label}"] for row, label in explained["class"].items()]
    assert total(explained) == pytest.approx(np.array(expected), abs=1e-6)


def test_contributions_match_the_true_terms(models):
    rows = table().head(200)
    explained = models[0].explain(rows)
    truth = {
        "x1": rows.x1,
        "x2": 0.5 * (rows.x2**2 - 1),
        "x3": 0,
        "tool": (rows.tool == "b") - 1 / 3,
    }
    for name, term in truth.items():
        assert np.abs(explained[f"effect_{name}"] - term).mean() < 0.12
    assert explained.main_reason[rows.x1.abs().idxmax()] == "x1"


def test_a_row_is_explained_the_same_alone(models):
    rows = table().head(30)
    alone = models[3].explain(rows.tail(1), label="class 0")
    pd.testing.assert_frame_equal(alone, models[3].explain(rows, label="class 0").tail(1))
    assert list(models[3].explain(rows.head(0))) == list(alone)


def test_columns_past_the_main_drivers_are_summed():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 20))).add_prefix("s")
    explained = fit(frame.assign(y=frame.sum(axis=1)), learners="linear").model.explain(frame[:5])
    assert explained.filter(like="effect_").shape[1] == 12
    assert explained.other_effects.abs().min() > 0
    assert total(explained) == pytest.approx(explained.prediction.to_numpy())


@pytest.mark.parametrize(
    ("classes", "ours", "theirs"), [(0, "mean", "mean"), (3, "rate", "rate_class 1")]
)
def test_lots_add_up_however_the_rows_are_batched(models, classes, ours, theirs):
    model, rows, label = models[classes], table().head(120), "class 1" if classes else None
    lots, predicted = model.explain(rows, per_lot=True, label=label), model.predict_lots(rows)
    assert lots[["lot", "n"]].equals(predicted[["lot", "n"]])
    assert total(lots) == pytest.approx(predicted[theirs].to_numpy(), abs=1e-6)
    assert total(lots) == pytest.approx(lots[ours].to_numpy())
    batched = Explainer(model, label).lots([rows[:50], rows[50:]], None)
    pd.testing.assert_frame_equal(batched, lots)


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        (0, {"label": "a"}, "has no classes"),
        (2, {"label": "class 7"}, "no class of 'y'"),
        (0, {"lot": "batch"}, "lack the lot column 'batch'"),
        (0, {"per_lot": True}, "Give --lot"),
        (0, {"references": 0}, "at least 1"),
    ],
)
def test_bad_requests_are_refused(models, classes, options, message):
    with pytest.raises(UserError, match=message):
        models[classes].explain(process_table(5), **options)


@pytest.mark.servers
def test_the_command_writes_lots_as_they_are_spelt(models, tmp_path):
    models[0].save(tmp_path / "model")
    table().head(80).to_csv(tmp_path / "rows.csv", index=False)
    out = tmp_path / "why.csv"
    result = lotcast_json(
        "explain", tmp_path / "model", tmp_path / "rows.csv", "-o", out, "--per-lot"
    )
    written = pd.read_csv(out, dtype={"lot": str})
    assert (result["rows"], written.lot[7], result["drivers"][0]["columns"]) == (40, "007", ["x1"])
    assert total(written) == pytest.approx(written["mean"].to_numpy())
