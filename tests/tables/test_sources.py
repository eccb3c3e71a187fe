import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lotcast.core.errors import UserError
from lotcast.tables import ReadOptions, describe_source, read_table, to_numbers

MESSY = Path(__file__).parents[3] / "shared/data/messy"


@pytest.mark.servers
def test_options_load_without_pandas():
    code = "import sys; from lotcast.tables import ReadOptions; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("stored", [False, True])
def test_typed_sources(stored, tmp_path, cells):
    frame = pd.DataFrame(
        {
            "code": ["10", "20"],
            "level": ["1,5", "?"],
            "gappy": ["3", "?"],
            "kind": pd.Categorical([" a", "b"]),
            "count": pd.array([1, None], "Int64"),
            "ratio": [np.inf, 0.5],
            "exact": [Decimal("1.5"), None],
            "big": [2**60, 2**60 + 1],
            "time": pd.to_datetime(["2024-01-01T01:00+01:00", None]),
        },
        index=[7, 3],
    )
    before = frame.copy()
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet" if stored else frame)
    assert cells(table) == {
        "code": ["10", "20"],
        "level": [1.5, None],
        "gappy": [3, None],
        "kind": ["a", "b"],
        "count": [1, None],
        "ratio": [None, 0.5],
        "exact": [1.5, None],
        "big": [2**60, 2**60 + 1],
        "time": [pd.Timestamp("2024-01-01"), None],
    }
    table.frame.loc[0, "big"] = 0
    pd.testing.assert_frame_equal(frame, before)


def test_frames_with_odd_labels(cells):
    frame = pd.DataFrame([[1, 2, 3]], columns=[0, " a", "a"], index=pd.Index(["L1"], name="lot"))
    assert cells(read_table(frame)) == {"lot": ["L1"], "0": [1], "a": [2], "a_2": [3]}


def test_long_ids_with_missing_values_stay_exact(cells):
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None], "Int64")})
    assert cells(read_table(frame)) == {"id": [str(2**60 + 1), None]}


def test_an_empty_path_is_not_the_current_folder():
    with pytest.raises(UserError, match="empty"):
        read_table("")


def test_numbered_parts_with_labels(save, tmp_path, cells):
    for part in (10, 9, 1):
        save(f"{part},0.5\n{part},1.5\n", f"train{part}.csv")
        save(f"{part}\n{-part}\n", f"label{part}.csv")
    table = read_table(tmp_path / "train*.csv", labels=tmp_path / "label*.csv")
    assert cells(table)["c1"] == [1, 1, 9, 9, 10, 10]
    assert cells(table)[table.target] == ["1", "-1", "9", "-9", "10", "-10"]
    assert list(table.frame) == ["c1", "c2", "label"]
    with pytest.raises(UserError, match=r"6 rows but .* 2 labels"):
        read_table(tmp_path / "train*.csv", labels=tmp_path / "label1.csv")
    with pytest.raises(UserError, match="do not have the same columns"):
        read_table(tmp_path)


def test_labels_by_id(read, save, cells):
    data = "ID,x\n01,1\n1,2\nb,3\n"
    table = read(data, labels=save("id,y\nB,Fail\n01,Pass\n", "y.csv"), id_columns=["id"])
    assert cells(table) == {"ID": ["01", "1", "b"], "x": [1, 2, 3], "y": ["Pass", None, "Fail"]}
    for labels, message in [
        ("id,y\nb,1\nb,2\n", "several rows for the ids 'b'"),
        ("id,y\nq,1\n", "Check --id"),
        ("id,y,z\nb,1,2\n", "--target"),
        ("id,x\nb,1\n", "Both"),
    ]:
        with pytest.raises(UserError, match=message):
            read(data, labels=save(labels, "y.csv"), id_columns=["id"])


def test_daily_files(save, tmp_path, cells):
    save("day,p\n01/02/2024,1.5\n", "line=A/1.csv")
    save("P ;Day;new\n2,5;13/02/2024;7\n", "line=B/2.csv")
    save("", "line=B/3.csv")
    save("not data", ".hidden.csv")
    assert cells(read_table(tmp_path)) == {
        "day": [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-13")],
        "p": [1.5, 2.5],
        "line": ["A", "B"],
        "new": [None, 7],
    }
    with pytest.raises(UserError, match="only one has 'new'"):
        read_table(tmp_path, expected={"new": "number"})
    with pytest.raises(UserError, match=r"Did you mean '1\.csv'"):
        read_table(tmp_path / "line=A/11.csv")


def test_workbooks(tmp_path, cells):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Report"],
        [],
        ["id", "when", "p", "y"],
        ["007", date(2024, 1, 2), 1.234, 1],
        [],
        ["010", datetime(2024, 1, 3, 4), "2,5", 0],
        ["011", "2024-01-04", "#DIV/0!", 1],
    ]:
        sheet.append(row)
    book.save(path)
    wanted = {
        "id": ["007", "010", "011"],
        "when": [datetime(2024, 1, 2), datetime(2024, 1, 3, 4), datetime(2024, 1, 4)],
        "p": [1.234, 2.5, None],
        "y": ["1", "0", "1"],
    }
    assert cells(read_table(path, target="y")) == wanted
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(UserError, match=r"'Data', 'Data Copy'.*--sheet"):
        read_table(path)
    assert cells(read_table(path, ReadOptions(sheet="data"), target="y")) == wanted
    sheet["XFD100000"] = 1
    book.save(path)
    with pytest.raises(UserError, match="XFD100000"):
        read_table(path)


def test_queries(tmp_path, monkeypatch, cells):
    with closing(sqlite3.connect(tmp_path / "plant.db")) as database:
        database.executescript("create table t(a, b); insert into t values (1.5,'07'),(null,'08')")
    monkeypatch.setenv("PLANT", "plant")
    url = f"sqlite:///{tmp_path}/${{PLANT}}.db"
    table = read_table(url, ReadOptions(query="select * from t where b like '0%'"))
    assert cells(table) == {"a": [1.5, None], "b": ["07", "08"]}
    for query, message in [
        (None, "--query"),
        ("select * from plant", r"no such table: \*\*\*"),
        ("delete from t", "Check --query"),
    ]:
        with pytest.raises(UserError, match=message):
            read_table(url, ReadOptions(query=query))
    assert len(read_table(url, ReadOptions(query="select * from t")).frame) == 2
    monkeypatch.delenv("PLANT")
    with pytest.raises(UserError, match="variable PLANT"):
        read_table(url, ReadOptions(query="select 1"))


@pytest.mark.parametrize(
    "url",
    [
        "nodriver://me:hunter2@db/x",
        "nodriver://me:a@hunter2@db/x",
        "nodriver://db/x?password=hunter2",
        "nodriver://db/x?password=%3Bhunter2",
        "nodriver://db/x?private_key=hunter2",
        "nodriver://db/x?user=${USER}&API_KEY=hunter2",
        "nodriver://db/x?token=${TOKEN}hunter2",
        "nodriver:///?odbc_connect=UID=me;PWD = {hunter2};Encrypt=yes",
        "nodriver:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2%3BEncrypt%3Dyes",
    ],
)
def test_a_literal_password_is_refused_and_never_shown(url):
    with pytest.raises(UserError, match="holds a password") as refusal:
        read_table(url, ReadOptions(query="select 1"))
    assert "hunter2" not in f"{refusal.value} {describe_source(url)}"


@pytest.mark.parametrize(
    "rest",
    [
        "/?odbc_connect=DRIVER={ODBC Driver 18};SERVER=db;UID=me@plant;PWD=${DB_PASSWORD};A=b",
        "/?odbc_connect=DRIVER={ODBC Driver 18};PWD={${DB_PASSWORD}};Encrypt=yes",
        "/?odbc_connect=UID%3Dme%3BPWD%3D${DB_PASSWORD}%3BEncrypt%3Dyes",
        "/?odbc_connect=UID%3Dme%3BPWD%3D%7B%24%7BDB_PASSWORD%7D%7D%3BEncrypt%3Dyes",
        "me:${DB_PASSWORD}@db:1433/x?authentication=ActiveDirectoryPassword&app=me@plant",
        "db/x?api_key=${DB_PASSWORD}&sslkey=/etc/client.key&private_key_file=key.p8",
    ],
)
def test_a_variable_stands_for_a_secret_wherever_it_is(rest, monkeypatch):
    monkeypatch.delenv("DB_PASSWORD", raising=False)
    with pytest.raises(UserError, match="Set the environment variable DB_PASSWORD"):
        read_table(f"nodriver://{rest}", ReadOptions(query="select 1"))


def test_a_percent_sign_in_a_path_opens_no_other_database(tmp_path):
    for name, value in (("a%20b.db", 1), ("a b.db", 2)):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript(f"CREATE TABLE t (x); INSERT INTO t VALUES ({value});")
    table = read_table(f"sqlite:///{tmp_path}/a%20b.db", ReadOptions(query="select x from t"))
    assert table.frame.x.tolist() == [1]


@pytest.mark.skipif(not MESSY.exists(), reason="needs the shared data")
def test_files_as_their_authors_saved_them():
    air = read_table(MESSY / "AirQualityUCI.csv", ReadOptions(missing=[-200])).frame
    assert (air.shape, air["CO(GT)"][0], air["C6H6(GT)"].count()) == ((9_357, 15), 2.6, 8_991)
    assert air["Date"][0] == pd.Timestamp("2004-03-10 18:00")

    jinnan = read_table(MESSY / "jinnan_gbk.csv", target="收率")
    assert (jinnan.frame.shape, jinnan.frame["A25"].dtype) == ((1_395, 44), float)
    assert round(to_numbers(jinnan.frame["收率"], jinnan.conventions).mean(), 4) == 0.9232
    assert "'0:00:00'" in jinnan.notes[-1]

    bands = read_table(MESSY / "bands.data").frame
    assert bands["c40"].value_counts().to_dict() == {"noband": 312, "band": 228}
    assert bands.loc[:, "c21":"c39"].select_dtypes("number").shape == (540, 19)

    debutanizer = read_table(MESSY / "debutanizer_data.txt").frame
    assert debutanizer.select_dtypes("number").shape == (2_394, 8)
    assert read_table(MESSY / "Concrete_Data.xls").frame.shape == (1_030, 9)

    pharma = read_table(MESSY / "pharma_excel_mangled.csv").frame
    assert (pharma.shape, pharma["dissolution_av"].count()) == ((1_005, 55), 999)
    with pytest.raises(UserError, match=r"6 cells .*9\.333\.333\.333"):
        read_table(MESSY / "pharma_excel_mangled.csv", target="dissolution_av")
    with pytest.raises(UserError, match=r"5 sheets.*--sheet"):
        read_table(MESSY / "refinery_title_rows.xlsx")


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
@pytest.mark.parametrize(
    "other", ["v,w\n1.250,2.500\n", "v;w\n1.250;2.5\n", "v;w\n1,250;2,5\n", "v\tw\n1.250\t2.500\n"]
)
def test_one_files_decimal_mark_never_decides_anothers(order, other, save, tmp_path):
    save("v;w\n1,25;2,5\n1,5;2,5\n1,75;2,5\n", f"{order[0]}.csv")
    save(other, f"{order[1]}.csv")
    for keywords in ({}, {"target": "v"}, {"expected": {"v": "number"}}):
        table = read_table(tmp_path, **keywords)
        assert sorted(to_numbers(table.frame.v, table.conventions)) == [1.25, 1.25, 1.5, 1.75]


def test_the_labels_have_their_own_decimal_mark(read, save):
    labels = save("y\n1.250\n2.250\n3.250\n", "y.csv")
    table = read("a;b\n1,5;1\n2,5;2\n3,5;3\n", labels=labels)
    assert to_numbers(table.frame.y, table.conventions).tolist() == [1.25, 2.25, 3.25]


def test_parquet_keeps_binary_text_its_index_and_its_partitions(tmp_path, cells):
    for line, start in (("A", 10), ("B", 20)):
        (folder := tmp_path / f"line={line}").mkdir()
        index = pd.RangeIndex(start, start + 4, 2, name="part")
        pd.DataFrame({"tool": [b"oven", "é".encode()]}, index).to_parquet(folder / "0.parquet")
    wanted = {"part": [10, 12, 20, 22], "tool": ["oven", "é"] * 2, "line": list("AABB")}
    for pattern in ("", "*/*.parquet", "**/*.parquet", "line=*"):
        assert cells(read_table(tmp_path / pattern)) == wanted


@pytest.mark.parametrize(
    "query", ["drop table t", "create table u(a)", "pragma user_version = 7", "vacuum into '{}'"]
)
def test_a_query_cannot_change_a_sqlite_database(query, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "plant.db")) as database:
        database.executescript("create table t(a); insert into t values (1)")
    before = path.read_bytes()
    with pytest.raises(UserError, match="Check --query"):
        read_table(f"sqlite:///{path}", ReadOptions(query=query.format(tmp_path / "copy.db")))
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
