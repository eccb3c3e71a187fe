"""One table, saved in many ways, reads the same."""

import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import pandas as pd
import pytest

from lotcast.tables import read_table, text_key

WORDS = {
    "utf-8": ["Größe €", "café", "合格"],
    "utf-8-sig": ["Temp °C", "été", "Вубе"],
    "utf-16": ["Größe", "café", "合格"],
    "cp1252": ["Température °C", "Prüfung", "très élevé"],
    "gbk": ["反应器温度", "合格", "不合格"],
    "cp932": ["ロット温度", "合格", "不良"],
}
DATES = [
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p",
    "%d.%m.%Y %H:%M", "%Y/%m/%d %H:%M", "%d-%b-%y %H:%M", "%B %d, %Y %H:%M", "%d.%m.%y %H:%M:%S",
]  # fmt: skip
KINDS = ["text", "date", "number", "number", "text", "number"]


def make(rng, words):
    rows = range(rng.choice([8, 30, 200]))
    start = datetime(2024, 1, 10, 6)
    return pd.DataFrame(
        {
            "id": [f"{row:05}" for row in rows],
            "when": [start + timedelta(days=row, minutes=97 * row) for row in rows],
            words[0]: [round(rng.uniform(-5e3, 5e3), rng.choice([1, 2, 3])) for _ in rows],
            "count": [rng.randrange(3_000_000) for _ in rows],
            "grade": [rng.choice([*words[1:], "a, b; c", 'a 5" pipe']) for _ in rows],
            "y": [None if row % 5 == 3 else round(rng.uniform(0, 9), 2) for row in rows],
        }
    )


def spell(frame, rng, header):
    separator, date = rng.choice(",;\t| "), rng.choice(DATES)
    decimal, group = rng.choice(
        [(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]
    )
    marks = str.maketrans({".": decimal, ",": group})
    missing = rng.choice(["?", "N/A", "#DIV/0!", "NaN", "NA", *[""] * (separator != " ")])
    trailing = [""] * rng.choice([0, 0, 2]) * (separator != " ")

    def cell(value):
        if pd.isna(value):
            return missing
        if isinstance(value, datetime):
            return value.strftime(date)
        return value if isinstance(value, str) else f"{value:,}".translate(marks)

    rows = [[*map(cell, row), *trailing] for row in frame.astype(object).to_numpy()]
    blank = [""] * len(rows[0]) * (separator != " ")
    if rng.random() < 0.3:
        rows.insert(rng.randrange(1, len(rows)), blank)
        rows += [blank, []]
    if header:
        rows.insert(0, [*(rng.choice([name, f"{name.upper()} "]) for name in frame), *trailing])
    padded = ["Line report", *blank[1:]]
    rows[:0] = rng.choice(
        [[], [], [[]], [padded, blank], [["Report"], ["Saved:", "2024-05-01"], []]]
    )
    text = io.StringIO()
    ending, quoting = (
        rng.choice(["\n", "\r\n", "\r"]),
        rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    return text.getvalue()


FEW_WORDS = pytest.mark.xfail(reason="charset-normalizer takes two Shift-JIS words for cp1252")


@pytest.mark.parametrize("seed", [*range(150), pytest.param(384, marks=FEW_WORDS)])
def test_every_dialect_reads_the_same(seed, save):
    rng = random.Random(seed)
    encoding, header = rng.choice(list(WORDS)), rng.random() < 0.75
    frame = make(rng, WORDS[encoding])
    raw = spell(frame, rng, header).encode(encoding)
    path = save(gzip.compress(raw) if rng.random() < 0.2 else raw)

    table = read_table(path)
    names = list(table.frame)
    wanted = list(frame) if header else [f"c{n}" for n in range(1, 7)]
    assert list(map(text_key, names)) == list(map(text_key, wanted))
    pd.testing.assert_frame_equal(table.frame, frame.set_axis(names, axis=1))

    expected = dict(zip(wanted, KINDS, strict=True))
    again = read_table(path, expected=expected, fallback=table.conventions).frame[wanted]
    again = again.dropna(how="all", ignore_index=True)  # a model answers empty rows too
    pd.testing.assert_frame_equal(again, frame.set_axis(wanted, axis=1), check_dtype=False)
