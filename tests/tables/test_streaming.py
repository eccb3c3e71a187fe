"""Large sources, and reading for a model."""

import numpy as np
import pandas as pd
import pytest

from lotcast.core.errors import UserError
from lotcast.tables import ReadOptions, read_batches, read_bytes, read_table

ROWS = 6_000
MODEL = {"P": "number", "Code": "text", "Day": "date"}


@pytest.fixture
def large():
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    return pd.DataFrame(
        {
            "x": rng.normal(size=ROWS),
            "id": 2**24 - 5_000 + rows,
            "stamp": 1.7e9 + rng.uniform(0, 3e7, ROWS),
            "fine": 1_000 + rows * 1e-6,
            "late": np.where(rows < 5_000, rows / 10, 1e9 + rows / 10),
            "y": rng.normal(size=ROWS),
        }
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_float32_only_where_it_keeps_values_apart(suffix, large, tmp_path, small_parts):
    path = tmp_path / f"large.{suffix}"
    getattr(large, f"to_{suffix}")(path, index=False)
    frame = read_table(path, target="y").frame
    pd.testing.assert_frame_equal(frame, large.astype({"x": "float32"}), check_exact=True)


def test_late_rows_can_change_a_column(read, small_parts, cells):
    codes = [*["1.50"] * 2_000, *(f"K{n}" for n in range(4_000))]
    sparse = [*[""] * 5_000, *range(1_000)]
    rows = "".join(f'{code},{late},"a\nb"\n' for code, late in zip(codes, sparse, strict=True))
    columns = cells(read("code,late,note\n" + rows))
    assert columns["code"] == codes
    assert columns["late"] == [*[None] * 5_000, *range(1_000)]


@pytest.mark.servers
def test_a_table_too_large_for_memory_is_refused(large, read, small_parts, monkeypatch):
    monkeypatch.setattr("lotcast.tables.limits._ALWAYS_UNPACKED", 10_000_000)
    monkeypatch.setattr("lotcast.tables.limits.available_memory", lambda: 1_000)
    assert len(read(large.to_csv()).frame) == ROWS
    monkeypatch.setattr("lotcast.tables.limits._ALWAYS_UNPACKED", 0)
    with pytest.raises(UserError, match=r"will not fit in memory.*--cluster"):
        read(large.to_csv())


def test_batches_add_up_to_the_table(save, small_parts):
    # The first batches leave the date order open, and one is all strays.
    rows = ["1,5;01;01/02/2024"] * 3_000 + ["off;2;"] * 2_900 + ["7;x;13/02/2024"] * 100
    path = save("p;code;day\n" + "\n".join(rows))
    options = {"expected": MODEL, "fallback": ReadOptions(day_first=False)}
    batches, whole = list(read_batches(path, **options)), read_table(path, **options)
    assert len(batches) > 2
    pd.testing.assert_frame_equal(
        pd.concat([b.frame for b in batches], ignore_index=True), whole.frame
    )
    assert whole.frame.iloc[0].tolist() == [1.5, "01", pd.Timestamp("2024-02-01")]
    assert batches[-1].notes == whole.notes
    assert "2,900 cells" in whole.notes[-1]


@pytest.mark.parametrize("header", ["p ;CODE;day\n", ""])
def test_a_row_reads_the_same_alone(header, cells):
    rows = ["1.234;1;01/02/2024", "2,5;x;13/02/2024", ";02;", "-200;None;45323"]
    expected = MODEL if header else dict(zip(["c1", "c2", "c3"], MODEL.values(), strict=True))
    stored = ReadOptions(decimal=",", day_first=True, missing=[-200])

    def read(lines):
        return cells(
            read_bytes((header + "\n".join(lines)).encode(), expected=expected, fallback=stored)
        )

    together = read(rows)
    assert list(together.values())[:2] == [[1234, 2.5, None, None], ["1", "x", "02", "None"]]
    for at, row in enumerate(rows):
        assert read([row]) == {name: values[at : at + 1] for name, values in together.items()}


def test_only_expected_columns_can_be_at_fault(read, cells):
    table = read("p;other;when;y\n;1,234;01/02/2024;01\n", expected=MODEL, target="Y")
    assert cells(table) == {"P": [None], "other": ["1,234"], "when": ["01/02/2024"], "y": [1]}
    with pytest.raises(UserError, match=r"'P' has 2 cells.*'hot'"):
        read("p,q\nhot,1\ncold,2\n3,3\n", expected=MODEL)


def test_typed_columns_take_the_expected_kind(cells):
    frame = pd.DataFrame({"p": [True, False], "code": [1.0, np.nan], "day": [45323, 45323]})
    day = pd.Timestamp("2024-02-01")
    wanted = {"P": [1, 0], "Code": ["1", None], "Day": [day, day]}
    assert cells(read_table(frame, expected=MODEL)) == wanted
