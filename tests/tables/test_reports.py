"""Plant reports and instrument exports: where the table is."""

from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from shared_data import SHARED_DATA, needs_shared
from support import prepare, process_table

from lotcast.core.errors import UserError
from lotcast.tables import ReadOptions, read_table

_random = np.random.default_rng(0)
PARTS = pd.DataFrame(
    {
        "part": [f"P{row:03}" for row in range(40)],
        "x": _random.normal(200, 4, 40).round(1),
        "y": _random.normal(20, 0.4, 40).round(2),
    }
)
HEADER, BODY = "part,x,y\n", PARTS.to_csv(index=False, header=False)
LABELS = {
    "ids": PARTS.part,
    "dates": pd.date_range("2024-01-01", periods=40).astype(str),
    "counter": range(1, 41),
    "categories": ["oven", "kiln"] * 20,
    "names": [a + b for a in "abcdefgh" for b in "klmno"],
}


def statistic(label, name, rows=PARTS):
    return f"{label},{rows.x.agg(name):.2f},{rows.y.agg(name):.3f}\n"


def assert_parts(table, wanted=PARTS):
    pd.testing.assert_frame_equal(table.frame, wanted)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "footer",
    [
        {"Yhteensä": "sum"},
        {"Keskiarvo": "mean"},
        {"": "sum"},
        {"最小": "min", "最大": "max", "件数": "count"},
        {"Écart type": "std", "Médiane": "median", "Somme 2024": "sum"},
    ],
    ids=lambda footer: "-".join(footer.values()),
)
def test_values_give_summary_rows_away(labels, footer, read):
    text = PARTS.assign(part=LABELS[labels]).to_csv(index=False)
    assert len(read(text).frame) == 40
    text += "".join(statistic(*row) for row in footer.items())
    for keywords in ({}, {"expected": {"x": "number"}}):
        table = read(text, **keywords)
        assert table.frame.x.tolist() == PARTS.x.tolist()
        assert "of statistics" in " ".join(table.notes)
    assert len(read(text, skip_rows="none").frame) == 40 + len(footer)


def test_summary_rows_with_their_label_elsewhere_or_none(read):
    x, y = PARTS.x, PARTS.y
    text = PARTS[["x", "y", "part"]].to_csv(index=False)
    assert len(read(f"{text}{x.mean():.2f},{y.mean():.2f},Moyenne\n").frame) == 40
    text = PARTS[["x", "y"]].to_csv(index=False)
    assert len(read(f"{text}{x.sum():.1f},{y.sum():.2f}\n{x.max()},{y.max()}\n").frame) == 40


@pytest.mark.parametrize("seed", range(40))
def test_chance_alone_makes_no_summary_row(seed, read):
    random = np.random.default_rng(seed)
    count = random.choice([3, 5, 8, 20, 60])
    rows = pd.DataFrame(random.poisson(1, (count, random.integers(2, 6)))).add_prefix("x")
    rows.insert(0, "name", ["".join(random.choice(list("abcdefgh"), 6)) for _ in range(count)])
    assert len(read(rows.to_csv(index=False)).frame) == count


def test_subtotals_and_their_total(read):
    lots = (PARTS[start : start + 8] for start in range(0, 40, 8))
    text = "".join(
        lot.to_csv(index=False, header=False)
        + statistic(f"Delsumma {number}", "sum", lot)
        + statistic("Medel", "mean", lot)
        for number, lot in enumerate(lots)
    )
    assert_parts(read(HEADER + text + statistic("Summa", "sum")))


@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("label", ["{} Summa,", "{},", "{},Summa"])
def test_subtotals_on_either_side_of_their_lot(label, is_above, read):
    rows = PARTS.assign(lot=[f"L{row // 8}" for row in range(40)])[["lot", *PARTS]]
    text = "lot," + HEADER
    for name, lot in rows.groupby("lot"):
        lines = [lot.to_csv(index=False, header=False), statistic(label.format(name), "sum", lot)]
        text += "".join(lines[::-1] if is_above else lines)
    assert_parts(read(text), rows)


@pytest.mark.parametrize("names", [["mean"], ["mean", "min", "max"]])
def test_means_without_any_label(names, read):
    rows = PARTS[["x", "y"]].assign(z=(PARTS.x * PARTS.y).round(1))
    assert_parts(read(pd.concat([rows, rows.agg(names).round(2)]).to_csv(index=False)), rows)


def test_a_centre_point_without_a_label_is_data(read):
    runs = pd.DataFrame([*product((-1, 1), repeat=5), [0] * 5]).add_prefix("x")
    assert len(read(runs.to_csv(index=False)).frame) == 33


def test_titles_of_later_pages(read):
    rows = PARTS.assign(day=pd.date_range("2024-01-01", periods=40, unit="us"))
    pages = (f"Shift report,,Page {n},\n" + rows[20 * n :][:20].to_csv(index=False) for n in (0, 1))
    assert_parts(read("".join(pages)), rows)


def test_a_total_below_a_file_of_many_parts(read, small_parts):
    rows = pd.concat([PARTS] * 100, ignore_index=True)
    footer = statistic("Medel", "mean", rows) + statistic("Summa", "sum", rows)
    assert read(rows.to_csv(index=False) + statistic("Summa", "sum", rows)).frame.shape == (4000, 3)
    assert read(rows.to_csv(index=False) + footer).frame.shape == (4000, 3)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Einheit,C,mm\nSoll,200,20\nOT,15,0.5\nUT,-15,-0.5\n" + BODY,
        HEADER + "OGW,215,21\nUGW,185,19\nSollwert,200,20\n" + BODY,
        HEADER + "Max,202,20\nMin,198,19.9\n" + BODY,
        HEADER + "USL,201,\n" + BODY,
        HEADER + "Soll,200,20\n" + BODY,
        HEADER + ",215,23\n,185,17\n" + BODY,
        "USL,215,21\nLSL,185,19\n" + HEADER + BODY,
        HEADER + "-----+---+---\n" + BODY + "(40 rows)\n",
        "".join(f"Cal {n},1,2,3,4\n" for n in range(100)) + HEADER + BODY,
        "".join(f"Gain{n},{n},0.5\n" for n in range(100)) + "[Data]\n" + HEADER + BODY,
        HEADER + BODY + "\nColumn,Mean,Min,Max\nx,200,190,210\ny,20,19,21\n",
        HEADER + BODY + "Övre,215,21.5\nUndre,185,18.5\n",
        HEADER + BODY + "\n(40 rows affected)\n\nCompletion time: 2024-03-14T06:00\n",
        HEADER + BODY + "End of report,,\n",
        HEADER + BODY + statistic("Medel", "mean", PARTS.assign(x=PARTS.x + 0.3)),
        HEADER + BODY + "Medel,200.4,20.31\nSumma,8016,812\n",
        HEADER + BODY + ",,\nPrinted 2024-03-14,,\n",
        HEADER + BODY + "Statistics\n" + statistic("Cpk", "std") + "Signed:,Ann,Lee,QA\n",
        "".join(f"Setting {n},{n}\n" for n in range(3_000)) + HEADER + BODY,
        "".join(f"Setting {n},{n},\n" for n in range(300)) + ",,\n" + HEADER + BODY,
        "".join(f"Key{n}: value\n" for n in range(200)) + HEADER + BODY,
        "".join(f"# gain = {n}; mode; a; b\n" for n in range(200)) + HEADER + BODY,
        HEADER + ",C,mm\n" + BODY[: len(BODY) // 2].rpartition("\n")[0] + "\n" + HEADER + ",C,mm\n"
        + BODY[len(BODY[: len(BODY) // 2].rpartition("\n")[0]) + 1 :],
    ],
    ids=lambda text: str(len(text)),
)  # fmt: skip
def test_limits_trailers_and_preambles(text, read):
    assert_parts(read(text))


@pytest.mark.parametrize(
    "row", ["spare,203.3,19.7", "P040,,", "P040,900,90", "R-7b,188.1,18.2", ",203.3,19.7"]
)
def test_an_unusual_row_at_either_end_is_still_data(row, read):
    assert len(read(f"{HEADER}{BODY}{row}\n").frame) == 41
    assert len(read(f"{HEADER}{row}\n{BODY}").frame) == 41
    total = statistic("Total", "sum", read(f"{HEADER}{BODY}{row}\n").frame)
    assert len(read(f"{HEADER}{BODY}{row}\n{total}").frame) == 41


def test_a_designs_centre_point_and_corners_are_data(read):
    runs = ["ll,-1,-1", "hl,1,-1", "lh,-1,1", "hh,1,1"] * 3
    for last in ("centre,0,0", "top,1,1"):
        assert len(read("\n".join(["run,a,b", *runs, "mid,0,0", "mid,0,0", last])).frame) == 15


def test_a_cut_off_last_row_is_no_trailer(read):
    with pytest.raises(UserError, match=r"Line 42 .*--skip-rows 42"):
        read(HEADER + BODY + "P040,20")


def test_a_preamble_as_wide_as_its_table(read):
    preamble = "Model,UV-1\n" + "".join(f"Setting {n},{n}\n" for n in range(200))
    assert_parts(read(preamble + PARTS[["x", "y"]].to_csv(index=False)), PARTS[["x", "y"]])


def test_rows_can_be_named(read, tmp_path):
    lines = ["a,b,c", "1,2,3", "part,x,y", "P900,1,1", *BODY.splitlines(), "P901,1", "P902,2,2", ""]
    options = {"header_row": 3, "skip_rows": [4, -1, -2]}
    assert_parts(read("\n".join(lines), **options))
    assert_parts(read("\n".join(lines), header_row=3, skip_rows="4, 45-99"))
    book = openpyxl.Workbook()
    for line in ["", *lines[1:-1]]:
        book.active.append(line.split(",") if line else [])
    book.save(tmp_path / "book.xlsx")
    assert_parts(read_table(tmp_path / "book.xlsx", ReadOptions(**options)))
    with pytest.raises(UserError, match="--header-row"):
        read(HEADER + BODY, header_row=99)


@pytest.mark.parametrize(
    "header",
    [
        "Part,Zone 1,,Zone 2,,y\n,Temp,Bar,Temp,Bar,\n",
        ",Zone 1,,Zone 2,,Lab\nPart,Temp,Bar,Temp,Bar,y\n,C,bar,C,bar,mm\n",
        "Report,,,,,\nPart,Zone 1,Zone 1,Zone 2,Zone 2,y\nPart,Temp,Bar,Temp,Bar,y\n",
    ],
)
def test_stacked_headers(header, read):
    text = header + PARTS[["part", "x", "y", "x", "y", "y"]].to_csv(index=False, header=False)
    frame = read(text).frame
    assert list(frame) == ["Part", "Zone 1 Temp", "Zone 1 Bar", "Zone 2 Temp", "Zone 2 Bar", "y"]
    assert len(frame) == 40


def test_a_saved_model_finds_its_columns_in_a_stacked_header(read):
    text = "Part,Zone 1,,y\n,Temp,Bar,\n" + "P1,1.5,2.5,3\n" * 5
    frame = read(text, expected={"Zone 1": "number", "c3": "number"}).frame
    assert frame.loc[0, ["Zone 1", "c3"]].tolist() == [1.5, 2.5]


def test_merged_cells_reach_down_their_column(tmp_path):
    rows = PARTS.assign(lot=np.repeat(["A1", "A2", "A3", "A4"], 10)).set_index(["lot", "part"])
    rows.to_excel(tmp_path / "merged.xlsx", startrow=2, startcol=1, merge_cells=True)
    frame = read_table(tmp_path / "merged.xlsx").frame
    pd.testing.assert_frame_equal(frame, rows.reset_index())


@pytest.mark.parametrize("every", [3, 99])
def test_a_last_column_may_be_left_off(every, read):
    lines = [line + ",ok" * (at % every == 2) for at, line in enumerate(BODY.splitlines())]
    frame = read("\n".join(["part,x,y,Comment", *lines])).frame
    pd.testing.assert_frame_equal(frame.drop(columns="Comment"), PARTS)
    assert frame.Comment[2] == "ok"


@pytest.mark.parametrize("style", ["right", "left", "ruled"])
def test_aligned_text(style, read):
    wanted = PARTS.rename(columns={"x": "Melt temp"}).assign(
        time=pd.date_range("2024-03-13 06:00", periods=40, freq="47min"),
        note=["very good", "bad", None, "bad"] * 10,
        z=PARTS.y.mask(PARTS.index % 7 == 3),
    )
    rows = [list(wanted), *wanted.astype(str).fillna("").to_numpy().tolist()]
    if style == "ruled":
        rows.insert(1, ["-" * 9] * 6)
    side = ">" if style == "right" else "<"
    lines = ["  ".join(f"{cell:{side}20}" for cell in row).rstrip() for row in rows]
    assert_parts(read("\n".join(["Report of line 3", "", *lines, "", "(40 rows)\n"])), wanted)


def test_a_stray_tab_is_not_the_separator(read):
    text = "tag;value;ms\t\n" + "oven;200.6;4600\t0\n" * 9
    assert list(read(text).frame) == ["tag", "value", "ms"]


def test_a_lot_named_only_in_its_first_row_is_refused():
    rows = process_table(100).assign(lot=[None if n % 10 else f"L{n}" for n in range(100)])
    with pytest.raises(UserError, match=r"'lot' is empty in 90%.*--ignore"):
        prepare(rows)
    assert prepare(rows, ignore="lot").problem.roles.lot is None


def test_the_time_of_day_alone_is_no_time_column():
    times = pd.date_range("2024-03-13", periods=100, freq="47min")
    rows = process_table(100).assign(Date=times.date, Time=times.time)
    assert len(set(prepare(rows, time="Date").problem.times)) == 100
    with pytest.raises(UserError, match="--time 'Date'"):
        prepare(rows, time="Time")


@needs_shared
def test_the_collected_exports():
    folder = SHARED_DATA.parent / "cases" / "files"
    asking = {"half_converted_dates": "swapped", "thousands": "--decimal", "year_first": "--year"}
    rows = {"below_limit": 300, "below_limit_new": 5, "daily_with_footer": 200, "hold_time": 300}
    rows |= {"long_preamble": 120, "lots_merged": 400, "percent": 30}
    for path in folder.iterdir():
        if path.stem in asking:
            with pytest.raises(UserError, match=asking[path.stem]):
                read_table(path)
            continue
        frame = read_table(path).frame
        assert (len(frame), frame.isna().sum().sum()) == (rows.get(path.stem, 40), 0), path
        texts = {"part", "Part", "lot", "Comment", "tag", "ms"}
        assert set(frame.select_dtypes("str")) <= texts, path
