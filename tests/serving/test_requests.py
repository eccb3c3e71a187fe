import io
import json
import socket
import threading
from contextlib import closing, contextmanager

import httpx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from serving_support import JSON, connect
from support import fit, process_table

from lotcast.core.errors import UserError
from lotcast.operations.batch import predict_to_file
from lotcast.operations.serving import protocol
from lotcast.operations.serving.server import TOKEN_VARIABLE, PredictionServer
from lotcast.tables import ReadOptions

pytestmark = pytest.mark.servers

LIMIT = 200_000
CSV = {"Content-Type": "text/csv"}
ROW = {"part": "p1", "x1": 1.5, "x2": 0, "x3": -1, "tool": "007", "made": "2024-03-05 10:00"}


def parts(rows, seed):
    frame = process_table(rows, seed, classes=3)
    frame["tool"] = frame.tool.map({"a": "007", "b": "Süd", "c": "c"})
    frame["made"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index * 7, "h")).astype(str)
    frame["part"] = [f"{number:05}" for number in frame.index]
    frame.loc[::9, ["x2", "tool", "made"]] = None
    return frame


@pytest.fixture(scope="module")
def model():
    return fit(parts(400, 0), id="part", split="random").model


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "model"
    model.save(path)
    return str(path)


@contextmanager
def serving(folder):
    server = PredictionServer(folder, "127.0.0.1", 0, LIMIT)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as http:
            yield http
    finally:
        server.stop()
        thread.join()


@pytest.fixture(scope="module")
def http(folder):
    with serving(folder) as client:
        yield client


def bodies(rows):
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    split = {"columns": list(rows), "data": [list(record.values()) for record in records]}
    lists = {name: [record[name] for record in records] for name in rows}
    as_text = [{k.upper(): v if v is None else str(v) for k, v in r.items()} for r in records]
    payloads = [
        {"dataframe_split": split},
        {"dataframe_records": records},
        {"dataframe_records": as_text},
        {"instances": records, "params": {}},
        {"inputs": records},
        {"inputs": lists},
    ]
    yield from ({"json": payload} for payload in payloads)
    yield {"content": rows.to_csv(index=False), "headers": CSV}
    yield {"content": rows.to_csv(index=False, sep=";", decimal=","), "headers": CSV}


@pytest.mark.parametrize("chosen", [slice(0, 1), slice(1, 2), slice(0, 300)])
def test_every_format_answers_what_predict_writes(http, model, tmp_path, chosen):
    rows = parts(300, 1).iloc[chosen, ::-1]
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for suffix in ("parquet", "csv"):
        predict_to_file(model, tmp_path / "rows.csv", tmp_path / f"out.{suffix}", ReadOptions())
    expected = pd.read_parquet(tmp_path / "out.parquet").to_dict("records")
    for body in bodies(rows):
        answer = http.post("/invocations", **body).json()["predictions"]
        assert answer == expected
        assert list(answer[0]) == list(expected[0])
    as_csv = http.post(
        "/invocations", content=body["content"], headers=CSV | {"Accept": "text/csv"}
    )
    assert as_csv.content == (tmp_path / "out.csv").read_bytes()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_empty_rows_are_answered_with_the_same_notes_everywhere(http, model, tmp_path):
    rows = parts(6, 1)
    rows.loc[[0, 2, 5]] = None
    rows.to_csv(source := tmp_path / "rows.csv", index=False)
    written = predict_to_file(model, source, tmp_path / "out.csv", ReadOptions())
    assert written.rows == len(model.predict(source)) == 6
    assert written.notes[0] == "Unusual rows: x1 is empty (3 rows); x3 is empty (3 rows)."
    assert model.predict(rows).attrs["notes"] == written.notes
    for body in list(bodies(rows))[:-1]:
        answer = http.post("/invocations", **body).json()
        assert (len(answer["predictions"]), answer["notes"]) == (6, written.notes)
    as_csv = http.post(
        "/invocations", content=body["content"], headers=CSV | {"Accept": "text/csv"}
    )
    assert json.loads(as_csv.headers["Lotcast-Notes"]) == written.notes
    source.write_text(rows.head(5).to_csv(index=False) + ",,,,,,\n" * 3)
    assert len(model.predict(source)) == 5


def test_one_row_may_be_given_as_plain_values(http):
    answers = [http.post("/invocations", json={"inputs": rows}).json() for rows in (ROW, [ROW])]
    assert answers[0] == answers[1]
    assert answers[0]["predictions"][0]["part"] == "p1"


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize(("column", "cell"), [("x2", "hot"), ("x1", "1.2.3"), ("made", "soon")])
def test_one_unreadable_cell_is_refused_by_its_column(http, rows, column, cell):
    frame = pd.DataFrame([ROW] * (rows - 1) + [ROW | {column: cell}])
    for body in bodies(frame):
        response = http.post("/invocations", **body)
        assert response.status_code == 400
        assert repr(column) in response.json()["message"]
        assert cell in response.json()["message"]


def test_a_missing_column_is_named(http):
    for body in bodies(pd.DataFrame([ROW]).drop(columns="x3")):
        response = http.post("/invocations", **body)
        assert (response.status_code, "'x3'" in response.text) == (400, True)


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        ({"dataframe_records": [ROW, {"x1": 1}]}, "Row 2 lacks 'x2'"),
        ({"dataframe_records": [ROW | {"x1": [1]}]}, "'x1' holds a list"),
        ({"dataframe_records": [ROW | {"tool": {}}]}, "'tool' holds a list or an object"),
        ({"dataframe_records": [ROW | {"tool": "\ud800"}]}, "'tool' holds text that is not"),
        ({"dataframe_records": [{}]}, "lack 'x1'"),
        ({"dataframe_records": []}, "no rows"),
        ({"dataframe_split": {"columns": ["x1", "x1"], "data": [[1, 2]]}}, "repeats 'x1'"),
        ({"dataframe_split": {"columns": ["x1", "x2"], "data": [[1]]}}, "lacks 'x2'"),
        ({"dataframe_split": {"data": [[1, 2, 3]]}}, "needs `columns`"),
        ({"instances": [[1, 2, 3]]}, "column names"),
        ({"inputs": {"x1": [1, 2], "x2": [1]}}, "'x2' must have 2 values"),
        ({"inputs": [ROW], "instances": [ROW]}, "exactly one of"),
        ([ROW], "exactly one of"),
    ],
)
def test_a_malformed_request_is_told_why(http, payload, words):
    response = http.post("/invocations", content=json.dumps(payload), headers=JSON)
    assert (response.status_code, response.json()["error_code"]) == (400, "BAD_REQUEST")
    assert words in response.json()["message"]


@pytest.mark.parametrize("headers", [JSON, CSV])
@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe\0", b"[" * 50_000, b"x1,x2\n", b"\x1f\x8b"])
def test_bytes_that_hold_no_rows_get_400(http, headers, body):
    assert http.post("/invocations", content=body, headers=headers).status_code == 400


CELLS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.just(10**400), st.floats(), st.text(max_size=8)
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.dictionaries(st.sampled_from(list(ROW)), CELLS, max_size=2), min_size=1, max_size=3)
)
def test_any_cells_get_predictions_or_400(http, changes):
    body = json.dumps({"inputs": [ROW | change for change in changes]})
    response = http.post("/invocations", content=body, headers=JSON)
    if response.status_code == 200:
        answer = json.loads(response.text, parse_constant=pytest.fail)
        assert np.isfinite(pd.DataFrame(answer["predictions"]).filter(like="p_")).all(axis=None)
        assert len(answer["predictions"]) == len(changes)
    else:
        assert response.status_code == 400
        assert any(repr(name) in response.json()["message"] for c in changes for name in c)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(LIMIT, 200), (LIMIT + 1, 413), (50 * LIMIT, 413)])
def test_a_body_past_the_limit_gets_413_and_the_connection_lives(http, chunked, size, status):
    body = json.dumps({"inputs": ROW}).encode().ljust(size)
    content = io.BytesIO(body) if chunked else body
    with closing(connect(http.base_url.port)) as connection:
        for sent, expected in ((content, status), (body[:LIMIT], 200)):
            connection.request("POST", "/invocations", sent, JSON)
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (expected, True)


def test_a_declared_length_is_refused_before_the_body_is_sent(http):
    with closing(connect(http.base_url.port)) as connection:
        connection.request("POST", "/invocations", None, JSON | {"Content-Length": str(10**12)})
        assert connection.getresponse().status == 413


def test_a_small_body_cannot_ask_for_a_huge_table(http, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_CELLS", 100)
    assert http.post("/invocations", json={"inputs": [{}] * 50}).status_code == 413


def test_other_routes_and_content_types(http):
    assert http.get("/ping").json()["status"] == http.get("/health").json()["status"] == "ok"
    assert set(http.get("/version").json()) == {"lotcast", "name", "model_version"}
    assert http.get("/invocations").status_code == 405
    assert http.post("/invocations", content="x1\n1").status_code == 415


def test_without_a_token_only_loopback_names_are_answered(http):
    for host, status in (("localhost:1", 200), ("plant.example", 403)):
        response = http.post("/invocations", json={"inputs": ROW}, headers={"Host": host})
        assert response.status_code == status


def test_a_token_guards_all_but_the_probes(folder, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "open-sesame")
    with serving(folder) as http:
        assert http.get("/health").json() == {"status": "ok"}
        for sent, status in (("", 401), ("Bearer open", 401), ("Bearer open-sesame", 200)):
            headers = {"Authorization": sent, "Host": "plant.example"}
            response = http.post("/invocations", json={"inputs": ROW}, headers=headers)
            assert (
                response.status_code == http.get("/version", headers=headers).status_code == status
            )


@pytest.mark.parametrize("token", ["", "  "])
def test_beyond_loopback_needs_a_token(folder, monkeypatch, token):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    with pytest.raises(UserError, match=TOKEN_VARIABLE):
        PredictionServer(folder, "0.0.0.0", 0, LIMIT)


def test_a_port_in_use_is_named(http, folder):
    with pytest.raises(UserError, match=f"port {http.base_url.port}.*another"):
        PredictionServer(folder, "127.0.0.1", http.base_url.port, LIMIT)
