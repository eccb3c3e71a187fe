"""Whatever training accepted, prediction accepts with the same value, by every route."""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from support import fit, lotcast_json, process_table, run_lotcast

from lotcast.core.errors import UserError
from lotcast.models.inputs import as_frame, with_labels
from lotcast.operations.serving.protocol import table_from_csv, table_from_json
from lotcast.tables import ReadOptions, read_table, write_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 60
#: From a number between 0 and 1 to a cell.
SPELLINGS = {
    "limit": lambda v: "<0.3" if v < 0.3 else ">0.9" if v > 0.9 else f"{v:.2f}",
    "status": lambda v: "Bad Input" if v < 0.2 else "0:00:00" if v > 0.95 else f"{v:.4f}",
    "grouped": lambda v: f"{int(10 ** (3 + 4 * v)):,}",
    "share": lambda v: f"{100 * v:.1f}%",
    "length": lambda v: f"{v:.2f} mm",
    "hold": lambda v: f"{int(30 * v)}:{int(600 * v) % 60:02}:00" if v > 0.1 else "45 min",
    "defect": lambda v: ["None", "NA", "Minor", ""][int(4 * v)],
    "code": lambda v: ["000133", "0133", "007"][int(3 * v)],
    "flag": lambda v: str(v > 0.5),
    "Date": lambda v: f"{1 + int(27 * v):02}/03/2024" if v > 0.03 else "soon",
    "Time": lambda v: f"{int(24 * v):02}:30:00",
}


def read_input(model, rows):
    return model.read_input(rows)[0]


def written_table(seed):
    draw = random.Random(seed).random
    columns = {name: [spell(draw()) for _ in range(ROWS)] for name, spell in SPELLINGS.items()}
    ids = [f"{row:06}" for row in range(ROWS)]
    return pd.DataFrame({"id": ids, **columns, "y": [f"{draw():.2f}" for _ in ids]})


def mlflow_model(model, folder):
    import mlflow.pyfunc
    from mlflow.pyfunc import scoring_server

    from lotcast.operations.tracking.packaging import write_mlflow_model

    write_mlflow_model(model, folder)
    loaded = mlflow.pyfunc.load_model(folder)

    def invoke(body, content_type):
        schema = loaded.metadata.get_input_schema()
        answer = scoring_server.invocations(body, content_type, loaded, schema)
        return pd.DataFrame(json.loads(answer.response)["predictions"])

    return loaded, invoke


@pytest.mark.parametrize("seed", range(2))
def test_every_route_gives_the_training_values(seed, tmp_path):
    written = written_table(seed)
    written.to_csv(path := tmp_path / "train.csv", index=False)
    model = fit(None, data=path, learners="linear", split="random", id="id").model
    assert model.preprocessor.kinds.keys() == SPELLINGS.keys()
    trained = read_table(path, verbatim=["id"]).frame
    features, predicted = model.features(trained), model.predict(trained).prediction
    pyfunc, invoke = mlflow_model(model, tmp_path / "mlflow")

    # A row alone has no neighbours to settle its spelling.
    odd = [written[name].idxmax() for name in ("status", "limit", "Date", "defect")]
    alone = {*odd, written.status.idxmin(), written.grouped.str.len().idxmin()}
    for at in [list(range(ROWS)), *([row] for row in alone)]:
        rows = written.iloc[at]
        text, body = rows.to_csv(index=False), rows.to_json(orient="records")
        body = f'{{"dataframe_records": {body}}}'
        for suffix in ("csv", "xlsx", "parquet"):
            write_table([rows], tmp_path / f"new.{suffix}")
        with closing(sqlite3.connect(tmp_path / "new.db")) as database:
            rows.to_sql("t", database, if_exists="replace", index=False)
        query = ReadOptions(query="select * from t")
        for frame in (
            *(
                read_input(model, tmp_path / f"new.{suffix}")
                for suffix in ("csv", "xlsx", "parquet")
            ),
            *(
                read_input(model, given)
                for given in (rows, rows.to_dict("records"), pa.table(rows), trained.iloc[at])
            ),
            model.read(f"sqlite:///{tmp_path}/new.db", query).frame,
            table_from_csv(model, text.encode()).frame,
            table_from_json(model, body.encode()).frame,
        ):
            np.testing.assert_array_equal(model.features(frame), features[at])
        for answer in (
            pyfunc.predict(rows),
            invoke(text, "text/csv"),
            invoke(body, "application/json"),
        ):
            assert answer.id.tolist() == rows.id.tolist()
            np.testing.assert_allclose(answer.prediction, predicted[at], rtol=1e-5)


def test_arrays_series_and_numbered_columns(tmp_path):
    table = process_table(80)
    x = table[["x1", "x2", "x3"]].to_numpy()
    frame, target = with_labels(as_frame(x), table.y.tolist())
    model = fit(frame, target, learners="linear").model
    wanted = model.predict(x).prediction
    pyfunc, _ = mlflow_model(model, tmp_path / "mlflow")
    assert pyfunc.predict(pd.DataFrame(x)).prediction.tolist() == wanted.tolist()
    assert model.predict(frame.iloc[7]).prediction.to_dict() == {7: pytest.approx(wanted[7])}
    assert len(model.predict(frame.rename(columns=str).assign(**{"2": pd.NaT}))) == 80


def test_labels_must_fit_the_rows():
    rows = process_table(30)
    x = rows.drop(columns="y")
    assert with_labels(x, rows.y)[0].equals(rows)
    for labels, message in ((rows.y[1:], "one label per row"), (rows.y[::-1], "different orders")):
        with pytest.raises(UserError, match=message):
            with_labels(x, labels)
    with pytest.raises(UserError, match="cannot be read as a table"):
        as_frame(7)


def test_a_column_of_nat_is_missing():
    rows = process_table(80).assign(day=pd.date_range("2024-01-01", periods=80), never=pd.NaT)
    model = fit(rows, learners="linear", split="random").model
    for name in ("x1", "tool", "day"):
        for dtype in ("M8[ns]", "m8[ns]", object):
            empty = rows.assign(**{name: pd.Series([pd.NaT] * 80, dtype=dtype)})
            wanted = model.features(rows.assign(**{name: None}))
            np.testing.assert_array_equal(model.features(read_input(model, empty)), wanted)
            assert model.predict(empty).prediction.notna().all()


def test_percentages_agree_between_a_workbook_and_its_csv(tmp_path):
    rows = process_table(60).assign(x1=np.arange(100, 160) / 1000)
    rows.assign(x1=rows.x1.map("{:.1%}".format)).to_csv(text := tmp_path / "a.csv", index=False)
    rows.to_excel(workbook := tmp_path / "a.xlsx", index=False)
    fractions = fit(None, data=workbook, learners="linear", split="random").model
    book = openpyxl.load_workbook(workbook)
    for cell in book.active["A"]:
        cell.number_format = "0.0%"
    book.save(workbook)
    points = fit(None, data=text, learners="linear", split="random").model
    # As Lotcast 0.1 saved it, with no word on percentages.
    released = replace(points, card=replace(points.card, conventions={}))
    of_frame = fit(rows, learners="linear", split="random").model
    for model, scale in ((fractions, 1), (of_frame, 1), (points, 100), (released, 100)):
        for source in (text, workbook):
            np.testing.assert_allclose(read_input(model, source).x1, scale * rows.x1)
    with pytest.raises(UserError, match="Multiply it by 100"):
        points.predict(rows)


@pytest.mark.servers
def test_the_read_command(save, tmp_path):
    path = save("Report\npart;x;day\nP1;1,5;13.03.2024\nP2;<1;\nP3;3;14.03.2024\nSumme;5;\n")
    result = lotcast_json("read", path, "-o", tmp_path / "clean.csv")
    assert (result["rows"], result["columns"][1:]) == (
        3,
        [
            {"name": "x", "kind": "number", "missing": 0, "min": 0.5, "max": 3},
            {"name": "day", "kind": "date", "missing": 1}
            | {"min": "2024-03-13 00:00:00", "max": "2024-03-14 00:00:00"},
        ],
    )
    assert read_table(tmp_path / "clean.csv").frame.equals(read_table(path).frame)
    shown = run_lotcast("read", path, "--skip-rows", "-2").stdout
    assert all(words in shown for words in ("2 rows and 3 columns", "'Summe'", "0.5 to 1.5"))
