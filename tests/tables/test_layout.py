import gzip

import pytest

from lotcast.core.errors import UserError

TABLE = {"a": [1.5, 2.5, 3.5], "b": ["x", "y", "x"], "c": [7, 8, 9]}
ROWS = "1.5,x,7\n2.5,y,8\n3.5,x,9\n"


@pytest.mark.parametrize(
    "text",
    [
        "Report\n\na,b,c\n" + ROWS,
        "Report,,\nOperator,Ann,\nSaved,2024-01-01,\n,,\na,b,c\n" + ROWS,
        "Plant,North,Line\n\na,b,c\n" + ROWS,
        "# made by a, b\n# on Monday\n" + "a,b,c\n" + ROWS,
        "Process,,Lab\na,b,c\n" + ROWS,
        "a,b,c\n\n" + ROWS,
        "a,b,c\n°C,,bar\n" + ROWS,
        "a,b,c\n-,,-\n" + ROWS,
        "a,b,c\n" + ROWS + "Total,,24\n",
        "a,b,c\n1.5,x,7\na,b,c\n   \n2.5,y,8\n,,\n3.5,x,9",
        "a,b,c,,\n1.5,x,7\n2.5,y,8,,\n3.5,x,9,,,\n",
        "a,b,c\n1.5,x,7,\n2.5,y,8,\n3.5,x,9,\n",
        'a, b, c\n1.5, "x", 7\n2.5, "y", 8\n3.5, "x", 9\n',
        "sep=;\na;b;c\n1,5;x;7\n2,5;y;8\n3,5;x;9\n",
        "  a    b \t c\n 1.5   x   7 \n 2.5 y 8\n3.5 x 9\n\x1a",
        "#  a    b   c\n1.500   x   7\n2.500   y   8\n3.500   x   9\n",
        "# a b c\n1.5 x 7\n2.5 y 8\n3.5 x 9\n",
    ],
)
def test_finds_the_table(text, read, cells):
    assert cells(read(text)) == TABLE


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("y\n1,5\n2,25\n", {"y": [1.5, 2.25]}),
        ("1,5\n2\n3,25\n", {"c1": [1.5, 2, 3.25]}),
        ("1,5  2,5\n3,5  4,5\n", {"c1": [1.5, 3.5], "c2": [2.5, 4.5]}),
        ("a, b\n1, 2\n3, 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("final grade\nvery good\nquite bad\n", {"final grade": ["very good", "quite bad"]}),
        ("Pass\nFail\nPass\n", {"c1": ["Pass", "Fail", "Pass"]}),
        ("y\nbad\n1.5\n2.5\n", {"y": [None, 1.5, 2.5]}),
        (",v\n0,1.5\n1,2.5\n", {"c1": [0, 1], "v": [1.5, 2.5]}),
        ("0,1,2,3\n5,6,7,9\n", {"0": [5], "1": [6], "2": [7], "3": [9]}),
        ("t,t,T,t_2\n1,2,3,4\n", {"t": [1], "t_3": [2], "T": [3], "t_2": [4]}),
        ('a,b\n"one\ntwo, three",1\nx,2\n', {"a": ["one\ntwo, three", "x"], "b": [1, 2]}),
        ("a,b,c\n1,,2\n3,,4\n", {"a": [1, 3], "c": [2, 4]}),
    ],
)
def test_small_tables(text, columns, read, cells):
    assert cells(read(text)) == columns


@pytest.mark.parametrize(
    "first", ["A1,Bad,Off", "A1,,", "A1,?,?", ",1.5,", "Total,1.5,2", "x,Bad,Bad"]
)
def test_an_odd_first_row_is_still_data(first, read):
    assert len(read(f"id,p,q\n{first}\nx,1.5,2\nA3,2.5,3\nA4,3.5,4\n").frame) == 4


def test_a_code_like_a_positional_name_is_no_header(read):
    assert len(read("C3,1,x\nC2,2,y\nC1,3,x\n", target="c3").frame) == 3


def test_wavelengths_are_a_header(read):
    rows = [range(400, 440, 2), [3, 1] * 10, [2, 5] * 10]
    frame = read("\n".join(",".join(map(str, row)) for row in rows)).frame
    assert (frame.shape, frame.columns[0]) == ((2, 20), "400")


def test_a_doubtful_header_asks(read):
    text = "1,2,oops\n4,5,6\n7,8,9\n"
    with pytest.raises(UserError, match="--header or --no-header"):
        read(text)
    assert (len(read(text, header=True).frame), len(read(text, header=False).frame)) == (2, 3)


@pytest.mark.parametrize("copies", [1, 400])
@pytest.mark.parametrize(
    ("flaw", "message"),
    [("1.5,x\n", "has 2 cells"), ("1,5,x,7\n", "has 4 cells"), ('1.5,x,"7\n', "not closed")],
)
def test_a_broken_line_is_named(flaw, message, copies, read):
    with pytest.raises(UserError, match=rf"ine {3 * copies + 2:,} .*{message}"):
        read("a,b,c\n" + ROWS * copies + flaw + ROWS * 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "has 4 cells where the table has 2"),
        ('[{"a": 1}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not CSV"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16-le"),
        (b"PAR1 and no more", "damaged or unfinished Parquet"),
        (b"PK\x03\x04 and no more", "cannot be opened as a workbook"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-12], "unfinished gzip"),
        ("a,b\n1," + "x" * 140_000, "131,072 characters"),
        ("a,b\n" + "1,x\n" * 500 + "1," + "x" * 140_000, "131,072 characters"),
        ("1," * 20_001, "limit is 20,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(content, message, read):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_gzip_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr("lotcast.tables.limits._ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(UserError, match="250 times"):
        read(gzip.compress(b"1,2\n" * 500_000))


@pytest.mark.parametrize("word", ["€", "ÄÖÜ", "Vaë Lélî-Muçrînâ", "Вубе", "45 ℃ № 4"])
def test_short_utf8_is_not_taken_for_another_encoding(word, read):
    assert list(read(f"id,{word}\n0,1\n1,1\n").frame) == ["id", word]


def test_the_encoding_can_be_given(read):
    raw = "Давление,y\n1,2\n".encode("cp1251")
    assert list(read(raw, encoding="cp1251").frame) == ["Давление", "y"]
    for wrong in ("utf-8", "nonsense"):
        with pytest.raises(UserError, match="--encoding"):
            read(raw, encoding=wrong)


def test_a_sparse_first_row_without_a_header_is_data(read):
    assert len(read("x,,,\ny,1,2,3\nx,4,5,6\n").frame) == 3
