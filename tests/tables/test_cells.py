import numpy as np
import pandas as pd
import pytest

from lotcast.core.errors import UserError
from lotcast.tables import ReadOptions, match_column, text_key, to_dates, to_numbers


@pytest.fixture
def column(read, cells):
    def column(values, **keywords):
        rows = "".join(f"r{row}\t{value}\n" for row, value in enumerate(values))
        return cells(read("id\tv\n" + rows, **keywords))["v"]

    return column


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1,5", "2.5", "3"], [1.5, 2.5, 3]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1 234,5", "1'234.5", "1,23,456.5"], [1234.5, 1234.5, 123456.5]),
        (["−2", "(3)", "4-", "+5", "１２", "6%", "$7", "1E2"], [-2, -3, -4, 5, 12, 6, 7, 100]),
        (["1", "?", "N/A", "#DIV/0!", "-", "inf", "None"], [1, *[None] * 6]),
        (["1", "oops", "3"], [1, None, 3]),
        (["1.5", "9.333.333.333", "9.066.666.667"], [1.5, None, None]),
        (["007", "012", "100"], ["007", "012", "100"]),
        (["1", "05", "120"], [1, 5, 120]),
        (["12345678901234567891", "12345678901234567892"],) * 2,
        (["1", "2", "X", "X", "1"],) * 2,
        (["None", "Low ", "NA", "?"], ["None", "Low", "NA", None]),
        (["TRUE", "false", ""], [1, 0, None]),
        (["10.15.30", "18.00.00", "09.45.10"],) * 2,
        (["1.2.10", "1.3.11"],) * 2,
    ],
)
def test_cells(written, values, column):
    assert column(written) == values


def test_a_historians_status_words_leave_a_column_numeric(column):
    assert column([*["Bad Input"] * 70, *range(30)]) == [*[None] * 70, *range(30)]


def test_strays_and_units_are_reported(read):
    notes = " ".join(read("a,b\n1,1.5 mm\nx,2.5 cm\n3,3.5 mm\n").notes)
    assert "'x' (data row 2)" in notes
    assert "'1.5 mm' has a unit" in notes


def test_an_open_decimal_mark_asks(read, cells):
    text = "a;b\n1,234;x\n987;y\n"
    with pytest.raises(UserError, match=r"'a', '1,234'.*--decimal"):
        read(text)
    assert cells(read(text, decimal=","))["a"] == [1.234, 987]
    assert cells(read(text, fallback=ReadOptions(decimal=".")))["a"] == [1234, 987]
    assert cells(read("a;b\n1,234;0,5\n", fallback=ReadOptions(decimal=".")))["a"] == [1.234]


def test_sentinels(column):
    assert column(["-200", "-200,0", "1,5", "off"], missing=[-200, "OFF"]) == [
        None,
        None,
        1.5,
        None,
    ]
    assert column(["-200", "a", "b"], missing=["-200"]) == [None, "a", "b"]


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("2024-01-31T14:05:00+01:30", "2024-01-31 12:35"),
        ("2024-01-31 14:05:06.25", "2024-01-31 14:05:06.25"),
        ("2024/1/31 8:00", "2024-01-31 08:00"),
        ("2024年1月31日", "2024-01-31"),
        ("1/31/24 12:05 AM", "2024-01-31 00:05"),
        ("31/01/2024 24:00", "2024-02-01"),
        ("01.02.2024", "2024-02-01"),
        ("3. März 2024", "2024-03-03"),
        ("31-JAN-99", "1999-01-31"),
        ("Wednesday, January 31, 2024", "2024-01-31"),
    ],
)
def test_dates(written, time, column):
    assert column([written]) == [pd.Timestamp(time)]


def test_numbers_are_dates_only_under_a_date_header(read, cells):
    day = pd.Timestamp("2024-01-15")
    table = read("Date,end date,updates\n45306,20240115,45306\n")
    assert cells(table) == {"Date": [day], "end date": [day], "updates": [45306]}


def test_day_and_month_are_never_guessed(read, cells, column):
    with pytest.raises(UserError, match=r"01/02/2024.*--day-first or --month-first"):
        column(["01/02/2024"])
    with pytest.raises(UserError, match="one order"):
        column(["13/02/2024", "02/13/2024"])
    with pytest.raises(UserError, match="the order given"):
        column(["13/02/2024"], day_first=False)
    assert column(["01/02/2024"], day_first=False) == [pd.Timestamp("2024-01-02")]
    table = read("a,b\n01/02/2024,13/02/2024\n", fallback=ReadOptions(day_first=False))
    assert (cells(table)["a"], table.conventions.day_first) == ([pd.Timestamp("2024-02-01")], True)


def test_an_impossible_date_is_missing(column):
    assert column(["2023-02-28", "2023-02-30", "2023-03-01"])[1] is None


@pytest.mark.parametrize(
    "labels", [["01", "02"], ["True", "false"], ["1.0", "2.50"], ["None", "Minor", "NA"]]
)
def test_labels_come_back_as_written(labels, column):
    assert column(labels, target=" V") == labels


def test_targets(column, read):
    assert column(["1", "NA", "-200"], target="v", missing=[-200]) == ["1", None, None]
    assert column([n / 2 for n in range(1_001)], target="v") == [n / 2 for n in range(1_001)]
    assert "'N/A' means that a row has no label" in read("x,y\n1,a\n2,N/A\n", target="y").notes[-1]
    with pytest.raises(UserError, match="Did you mean 'yield'"):
        read("x,yield\n1,2\n", target="yeild")
    for rows in (5, 2_000):
        with pytest.raises(UserError, match=rf"'<0.1' \(data row {rows + 1:,}\)"):
            column([*range(rows), "<0.1"], target="v")
    assert column(["1", "2", "2A"], target="v", verbatim=["v"]) == ["1", "2", "2A"]


def test_verbatim(column):
    assert column(["1.0", "N/A", ""], verbatim=["V"]) == ["1.0", "N/A", None]


def test_to_numbers():
    rules = ReadOptions(decimal=",", missing=[-200])
    mixed = pd.Series(["1,5", 1.234, None, -200, "?", pd.NA], name="p")
    np.testing.assert_array_equal(to_numbers(mixed, rules), [1.5, 1.234, *[np.nan] * 4])
    for dtype in ("float32", "Int64", "category", "str"):
        values = pd.Series([1, -200]).astype(dtype)
        np.testing.assert_array_equal(to_numbers(values, rules), [1, np.nan])
    with pytest.raises(UserError, match=r"'p'.*'hot'"):
        to_numbers(pd.Series(["hot"], name="p"), rules)


def test_to_dates():
    rules = ReadOptions(day_first=True)
    day = pd.Timestamp("2024-02-01")
    zoned = pd.Timestamp("2024-02-01 01:00", tz="Europe/Berlin")
    for value in ("01/02/2024", 45323, 20240201, 1706745600, day, day.date(), zoned):
        for dtype in (None, object):
            times = to_dates(pd.Series([value, None], dtype=dtype), rules)
            np.testing.assert_array_equal(times, np.array([day, "NaT"], "M8[us]"), strict=True)
    with pytest.raises(UserError, match=r"'t'.*'soon'"):
        to_dates(pd.Series(["soon"], name="t"), rules)


def test_keys():
    assert {text_key(v) for v in (1, 1.0, "1", " 1.0", np.int8(1), np.float32(1))} == {"1"}
    assert {text_key(v) for v in (True, np.True_, "TRUE ")} == {"true"}
    assert {text_key(v) for v in (None, np.nan, pd.NA, pd.NaT, " ")} == {None}
    assert [text_key(v) for v in ("01", "Cafe\u0301")] == ["01", "café"]
    assert [match_column(n, ["T", "t", "p"]) for n in ("t", "P ", "q")] == ["t", "p", None]


def test_what_json_allows_but_floats_and_utf8_do_not():
    for odd in (10**400, "\ud800x"):
        values = pd.Series([odd, "1", "2"] if isinstance(odd, str) else [odd, 1, 2], dtype=object)
        np.testing.assert_array_equal(to_numbers(values, ReadOptions()), [np.nan, 1, 2])
