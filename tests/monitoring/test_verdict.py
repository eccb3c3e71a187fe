import numpy as np
import pandas as pd
import pytest
from shared_data import SHARED_DATA, needs_shared
from steady_processes import LINEAR, PROCESSES, steady_model, steady_rows
from support import fit, process_table

from lotcast import storage
from lotcast.analysis.monitoring.verdict import check_rows
from lotcast.core.errors import UserError
from lotcast.models.monitoring.dependence import measure_dependence
from lotcast.training import monitoring_reference as fitting


@pytest.fixture(scope="module")
def model():
    return steady_model("independent")


def fresh(rows=500, seed=1):
    return steady_rows("independent", rows, seed)


def alarms(model, batches):
    return sum(check_rows(model, rows).flagged for rows in batches)


@pytest.mark.parametrize("process", PROCESSES)
def test_an_unchanged_process_is_seldom_flagged(process):
    model = steady_model(process)
    sizes = enumerate([1, 30, 300, 3_000] * 5, 1)
    assert alarms(model, (steady_rows(process, rows, seed) for seed, rows in sizes)) <= 1


@pytest.mark.parametrize(
    "process", ["independent", "strong lots", "unnamed lots", "autocorrelated 0.9"]
)
def test_hundreds_of_columns_raise_no_alarm_yet_hide_no_shift(process):
    model = steady_model(process, columns=300)
    batches = [steady_rows(process, 600, seed, 300) for seed in (1, 2)]
    assert alarms(model, batches) == 0
    assert check_rows(model, batches[0].assign(x3=batches[0].x3 + 2.5)).drifted_columns == ["x3"]


def test_lots_larger_than_in_training_count_as_lots():
    batches = (steady_rows("strong lots", 2_000, seed, lot_rows=1_000) for seed in range(1, 11))
    assert alarms(steady_model("strong lots"), batches) == 0


def test_rows_sampled_faster_than_in_training_count_as_their_span():
    model = fit(steady_rows("autocorrelated 0.99", 40_000, 0)[::100], **LINEAR).model
    assert alarms(model, (steady_rows("autocorrelated 0.99", 300, s) for s in range(1, 11))) == 0


def test_lots_and_times_are_found_in_a_shuffled_table():
    for process in ("strong lots", "autocorrelated 0.9"):
        shuffled = steady_rows(process, 2_000, 0).sample(frac=1, random_state=0)
        assert fit(shuffled, **LINEAR).model.reference.columns["x0"].dependence.rows > 10


def test_a_sampled_reference_is_as_calm_and_still_finds_a_shift(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_ROWS", 2_000)
    process = "autocorrelated 0.99"
    model = steady_model(process, rows=30_000)
    assert model.reference.rows == 2_000
    batches = [
        steady_rows(process, rows, seed) for seed, rows in enumerate([50, 500, 20_000] * 2, 1)
    ]
    assert alarms(model, batches) == 0
    assert check_rows(model, batches[2].assign(x3=batches[2].x3 + 3)).drifted_columns == ["x3"]


@pytest.mark.parametrize(("memory", "expected"), [(0, 1), (0.5, 3), (0.9, 19)])
def test_dependence_is_near_that_of_theory(memory, expected):
    series = np.random.default_rng(0).normal(size=(30, 4_000))
    for at in range(1, series.shape[1]):
        series[:, at] += memory * series[:, at - 1]
    found = [dependence.rows for dependence in measure_dependence(series)]
    assert np.median(found) == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("x2", lambda x: x + 0.5, "values up to"),
        ("x2", lambda x: x * 1.7, "values up to"),
        ("x2", lambda x: x * 0, "values up to"),
        ("x2", lambda x: x.mask(x.index % 10 == 0, 1_000), "values up to"),
        ("x2", lambda x: x.mask(x.index % 10 == 0), "missing cells: 0% in training, 10% now"),
        ("x2", lambda x: x * np.nan, "missing cells: 0% in training, 100% now"),
        ("x8", lambda x: x.mask(x.index % 5 == 0, 1), "values up to 0"),
        ("x7", lambda x: x.replace("c", "a"), "'a': 3% in training"),
        ("x7", lambda x: x.mask(x.index % 10 == 0, "z"), "new categories such as 'z'"),
        ("x7", lambda x: x.where(x == "none"), "missing cells"),
    ],
)
def test_each_kind_of_drift_is_found_in_its_column_alone(model, column, change, words):
    rows = fresh().drop(columns="y")
    verdict = check_rows(model, rows.assign(**{column: change(rows[column])}))
    assert (verdict.flagged, verdict.drifted_columns, verdict.loss) == (True, [column], None)
    assert words in verdict.columns[0].change


def test_a_trifling_shift_is_not_flagged_however_many_rows_show_it():
    model, rows = (
        steady_model("independent", rows=40_000, columns=3),
        steady_rows("independent", 200_000, 1, 3),
    )
    assert not check_rows(model, rows.assign(x2=rows.x2 + 0.08)).flagged


def test_time_passing_is_no_drift():
    def days(start, rows, seed):
        frame, serial = process_table(rows, seed), np.arange(start, start + rows)
        made = pd.Timestamp("2024-01-01") + pd.to_timedelta(serial, "h")
        return frame.assign(
            made=made, run_hours=serial * 0.9, order=[f"o{n // 40}" for n in serial]
        )

    model = fit(days(0, 2_000, 0), split="random", keep="order").model
    assert {"made", "run_hours", "order"} <= set(model.reference.columns)
    for rows in (10, 300, 5_000):
        assert check_rows(model, days(2_000, rows, rows)).drifted_columns == []
    assert check_rows(model, days(2_000, 300, 1).assign(made=None)).drifted_columns == ["made"]


def test_a_late_column_is_compared_when_present_and_never_demanded(tmp_path):
    model, rows = fit(fresh(1_000, 0), late="x2,x7", **LINEAR).model, fresh()

    def check(frame):
        frame.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
        return check_rows(model, tmp_path / "rows.csv")

    shifted = rows.assign(x2=rows.x2 + 1).rename(columns={"x2": "X2"})
    assert check(shifted).drifted_columns == ["x2"]
    assert not check(rows.assign(x2=rows.x2.head(100))).flagged
    for absent in (
        rows.drop(columns=["x2", "x7"]),
        rows.assign(x2=None),
        rows.assign(x2="pending"),
    ):
        verdict = check(absent)
        assert not verdict.flagged
        assert "x2" not in [column.column for column in verdict.columns]


def test_the_loss_is_checked_on_the_rows_whose_labels_have_arrived(model, tmp_path):
    rows = fresh()
    assert check_rows(model, rows.assign(y=np.nan)).loss is None
    assert check_rows(model, rows).loss.score == pytest.approx(0.5, rel=0.1)
    verdict = check_rows(model, rows.assign(y=rows.y.head(100) + 0.7))
    assert (verdict.flagged, verdict.drifted_columns, verdict.loss.rows) == (True, [], 100)
    assert verdict.loss.held_out_score == model.card.score.value
    (rows.y + 0.7).to_csv(tmp_path / "labels.csv", index=False)
    assert check_rows(model, rows.drop(columns="y"), labels=tmp_path / "labels.csv").loss.worse


def test_classes_are_scored_and_an_unknown_one_is_noted():
    model, rows = fit(process_table(classes=3)).model, process_table(seed=1, classes=3)
    verdict = check_rows(model, rows.assign(y=rows.y.mask(rows.index < 2, "scrap")))
    assert (verdict.flagged, verdict.loss.rows) == (False, len(rows) - 2)
    assert "'scrap'" in verdict.notes[-1]
    assert check_rows(model, rows.assign(y=rows.y.to_numpy()[::-1])).loss.worse


def trained_with_manifest(frame, **settings):
    fitted = fit(frame, **LINEAR, **settings)
    return fitted.model, fitted.record.manifest


def test_the_training_rows_in_a_growing_table_do_not_hide_a_change():
    history = fresh(3_300, 0).assign(time=pd.date_range("2024-01-01", periods=3_300, freq="h"))
    history.loc[:999, "x4"] += 5
    history.loc[3_000:, ["x2", "y"]] += 0.7
    model, manifest = trained_with_manifest(history[:3_000], window="2000")
    verdict = check_rows(model, history, manifest=manifest)
    assert (verdict.rows, verdict.loss.rows) == (300, 300)
    assert (verdict.drifted_columns, verdict.loss.worse) == (["x2"], True)
    again = check_rows(model, history[1_000:3_000], manifest=manifest)
    assert (again.flagged, again.loss, again.rows) == (False, None, 2_000)


def test_rows_that_repeat_by_chance_are_all_checked():
    model, manifest = trained_with_manifest(process_table(seed=0).round())
    verdict = check_rows(model, process_table(seed=1).round(), manifest=manifest)
    assert (verdict.flagged, verdict.rows) == (False, 600)


def test_a_missing_feature_is_named(model):
    with pytest.raises(UserError, match="lack 'x3'"):
        check_rows(model, fresh().drop(columns="x3"))


def test_the_reference_is_small_and_survives_saving(model, tmp_path):
    storage.write(model.reference, tmp_path / "reference")
    assert storage.read(tmp_path / "reference") == model.reference
    assert (tmp_path / "reference.json").stat().st_size < 1_000 * len(model.reference.columns)


@needs_shared
def test_a_turbine_of_2011_to_2013_flags_2015_by_its_columns_and_by_its_loss():
    turbine = pd.read_parquet(SHARED_DATA / "suite" / "gas_turbine.parquet")
    early = turbine[turbine.year <= 2013]
    unseen = early.sample(3_000, random_state=0)
    model = fit(early.drop(unseen.index), "NOX", learners="lightgbm", max_trials=1).model
    verdict = check_rows(model, turbine[turbine.year == 2015])
    assert verdict.loss.worse
    assert {"AH", "TIT"} <= set(verdict.drifted_columns)
    assert "year" not in verdict.drifted_columns
    assert not check_rows(model, unseen).flagged


def test_the_target_and_late_columns_are_read_by_their_files_decimal_mark(tmp_path):
    """With commas between its cells, a file's 1.234 is no thousand, whatever training's meant."""

    def table(seed):
        random = np.random.default_rng(seed)
        speed = random.integers(0, 100, 400)
        y = 2 + speed / 50 + random.normal(0, 0.1, 400)
        return pd.DataFrame({"speed": speed, "lab": y + random.normal(0, 0.3, 400), "y": y})

    table(0).to_csv(tmp_path / "old.csv", sep=";", decimal=",", float_format="%.2f", index=False)
    table(1).to_csv(tmp_path / "new.csv", float_format="%.3f", index=False)
    model = fit(None, data=str(tmp_path / "old.csv"), late="lab", learners="linear").model
    assert model.conventions.decimal == ","
    verdict = check_rows(model, tmp_path / "new.csv")
    assert {column.column for column in verdict.columns} == {"speed", "lab"}
    assert not verdict.drifted_columns
    assert verdict.loss.score < 0.15
