import csv
import io

import openpyxl
import pandas as pd
import pytest

from lotcast.core.errors import UserError
from lotcast.tables import check_output, read_table, to_csv_bytes, write_table


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "parquet", "xlsx"])
def test_round_trip(suffix, tmp_path):
    frame = pd.DataFrame(
        {
            "id": ["007", "008", "009"],
            "note, free": ["plain", None, 'a,"b"\n\tç'],
            "p": [-1.0, None, 0.123456789012345],
            "time": pd.to_datetime(["2024-01-01 00:00", None, "2024-01-02 03:04"]),
        }
    )
    path = tmp_path / "new" / f"out.{suffix}"
    assert write_table([frame[:1], frame[1:2], frame[2:]], path) == 3
    pd.testing.assert_frame_equal(read_table(path).frame, frame)


def test_text_never_becomes_a_formula(tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\rx"]
    harmless = ["-1", "+2.5", "-1e-3", "-", "a=b"]
    frame = pd.DataFrame({"=name": risky + harmless, "n": -1})
    rows = list(csv.reader(io.StringIO(to_csv_bytes(frame).decode(), newline="")))
    assert [row[0] for row in rows] == ["'=name", *(f"'{cell}" for cell in risky), *harmless]
    assert rows[1][1] == "-1"
    for dtype in ("category", object):
        assert (
            to_csv_bytes(pd.DataFrame({"a": ["=1", "x;=1"]}, dtype=dtype)) == b'a\n"\'=1"\n"x;=1"\n'
        )

    write_table([frame], tmp_path / "out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert ({cell.data_type for cell in column}, column[1].value) == ({"s"}, "=1+1")


def test_a_failure_leaves_the_old_file(save, tmp_path):
    def batches():
        yield pd.DataFrame({"a": [1]})
        raise UserError("bad row")

    path = save("old")
    with pytest.raises(UserError, match="bad row"):
        write_table(batches(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_inputs_are_never_overwritten(save, tmp_path):
    data = save("a\n1\n", "in/data.csv")
    (tmp_path / "soft.csv").symlink_to(data)
    (tmp_path / "hard.csv").hardlink_to(data)
    folder, pattern = data.parent, data.parent / "*.csv"
    for output, source in [
        (data, data),
        (folder / ".." / "in" / "data.csv", str(data)),
        (tmp_path / "soft.csv", data),
        (data, tmp_path / "soft.csv"),
        (tmp_path / "hard.csv", pattern),
        (folder / "new.csv", folder),
        (folder / "new.csv", pattern),
        (folder / "new.csv", folder / "**" / "*.csv"),
        (data, f"sqlite:///{data}"),
    ]:
        with pytest.raises(UserError, match="input"):
            write_table([pd.DataFrame({"a": [2]})], output, inputs=[pd.DataFrame(), source])
    assert data.read_text() == "a\n1\n"
    check_output(folder / "new.csv", [data, folder / "d*.csv"])


@pytest.mark.parametrize(
    ("name", "message"), [("", "folder"), ("out.doc", "format"), ("data.csv/o.csv", "Cannot write")]
)
def test_bad_output_paths(name, message, save):
    with pytest.raises(UserError, match=message):
        write_table([pd.DataFrame({"a": [1]})], save("x").parent / name)


def test_long_ids_keep_their_digits_in_a_workbook(tmp_path):
    ids = [10**15 + 1, 2**60 + 1]
    write_table([pd.DataFrame({"id": ids, "n": [1, 2]})], tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx").frame.id.astype(str).tolist() == list(map(str, ids))
