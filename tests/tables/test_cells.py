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
        with pytest.raises(UserError, match=rf"'low' \(data row {rows + 1:,}\)"):
            column([*range(rows), "low"], target="v")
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


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["<0.01", "0.02", "> 500", "< LOD", "≤0.1", "<-5"], [0.005, 0.02, 500, 0, 0.05, -5]),
        (["<0,01", "<0,01", "<0,01", "0,02"], [0.005, 0.005, 0.005, 0.02]),
        (["<0.1 mg/L", "0.3 mg/L", "0.4 mg/L"], [0.05, 0.3, 0.4]),
        (["<5", "5-10", ">10", "<5"],) * 2,
        (["2:05:35", "26:00:00", "-0:01:00", "0:00:01.5", "1:30"], [7535, 93600, -60, 1.5, 5400]),
        (["1 day, 2:00:00", "0 days 00:05:00", "-1 days +23:00:00"], [93600, 300, -3600]),
        (["1.02:00:00", "12:30.5", "6:05 PM", "n/a"], [93600, 750.5, 65100, None]),
        (["PT1H30M", "1h 30m", "45 min", "2d"], [5400, 5400, 2700, 172800]),
        (["90 min", "45 min"], [90, 45]),
        (["20240313-0001", "20240313-0002"],) * 2,
    ],
)
def test_limits_and_durations(written, values, column):
    assert column(written) == values


def test_a_target_may_hold_limits_or_durations(read):
    for written, values in (("<1 2 4", [0.5, 2, 4]), ("0:01 0:02 0:03", [60, 120, 180])):
        table = read("y\n" + written.replace(" ", "\n"), target="y")
        assert to_numbers(table.frame.y, table.conventions).tolist() == values


@pytest.mark.parametrize(
    "written",
    [
        "Wed Mar 13 07:00:00 CET 2024",
        "Wed Mar 13 06:00:00 2024",
        "Wed Mar 13 2024 07:00:00 GMT+0100 (Central European Standard Time)",
        "Wed, 13 Mar 2024 06:00:00 GMT",
        "Mar 13 2024  6:00AM",
        "13Mar2024:06:00:00",
        "13-MAR-24 06.00.00.000000 AM",
        "20240313 06:00:00",
        "20240313T060000Z",
        "2024-03-13-06.00.00.000000",
        "2024-03-13 06:00:00:000",
        "2024-03-13 02:00:00 EDT",
        "2024-03-13 07:00:00 +0100 CET",
        "2024-03-13T07:00+01:00[Europe/Berlin]",
        "2024-03-13 06:00:00 Europe/London",
        "DT#2024-03-13-06:00:00",
        "06:00:00 13/03/2024",
        "Mi, 13.03.2024 06:00",
        "2024年03月13日 06时00分00秒",
        "2024/3/13 上午 6:00:00",
    ],
)
def test_time_stamps_of_the_usual_tools(written, column):
    assert column([written, "", written]) == [time := pd.Timestamp("2024-03-13 06:00"), None, time]


def test_a_short_year_that_could_come_first_asks(read, column):
    days = [f"24/01/{day:02}" for day in range(2, 30)]
    with pytest.raises(UserError, match="--year-first"):
        column(days)
    assert column(days, year_first=True)[0] == pd.Timestamp("2024-01-02")
    assert column([f"{day}/01/24" for day in range(13, 25)])[0] == pd.Timestamp("2024-01-13")


def test_dates_that_a_spreadsheet_half_converted_are_refused(column):
    left = [f"{day}/3/2024" for day in range(13, 20)]
    with pytest.raises(UserError, match="swapped day and month"):
        column([*(f"2024-{day:02}-03" for day in range(5, 13)), *left])
    assert len(column([*(f"2024-03-{day:02}" for day in range(5, 13)), *left])) == 15


@pytest.mark.parametrize(
    ("names", "step", "is_joined"),
    [
        ("Date,Time", "29h", True),
        ("Start date,Start time (UTC)", "29h", True),
        ("Päivä,Klo", "47min", True),
        ("Date,Cycle time", "29h", False),
    ],
)
def test_a_date_joins_its_time_of_day(names, step, is_joined, read):
    times = pd.Series(pd.date_range("2024-03-13 06:00", periods=30, freq=step))
    frame = read(f"{names}\n" + "\n".join(times.dt.strftime("%F,%T"))).frame
    assert frame.iloc[:, 0].tolist() == (times if is_joined else times.dt.normalize()).tolist()


def test_points_among_much_larger_whole_numbers_ask(column):
    with pytest.raises(UserError, match="--decimal"):
        column(["1.012", "986", "1.003"])
    assert column(["1.012", "2", "1.003"]) == [1.012, 2, 1.003]
