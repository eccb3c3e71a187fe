"""The bodies of MLflow's scoring protocol: requests to frames, and predictions to responses."""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError, listing
from lotcast.models.model import FittedModel
from lotcast.models.traces import inline_columns, nested_columns
from lotcast.tables import Table, match_columns
from lotcast.tables.clocks import add_clocks

MAX_CELLS = 10_000_000
_FORMATS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_NUMBERS = {int, float, bool, type(None)}
#: JSON can spell half of a pair, which no encoding can hold.
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ISO_STAMP = re.compile(r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?", re.ASCII)
_GZIP = b"\x1f\x8b"

Columns = dict[str, list[Any]]


class TooLarge(UserError):
    """A request past a limit."""


def table_from_csv(model: FittedModel, body: bytes) -> Table:
    """Read a CSV request into the model's columns. An unreadable cell is refused."""
    if body.startswith(_GZIP):
        raise UserError("The request is compressed. Send plain CSV.")
    return _with_traces(model, _flawless(model.read_body(body)), None)


def table_from_json(model: FittedModel, body: bytes) -> Table:
    """Read a request in any of MLflow's JSON formats into the model's columns."""
    results = model.history.reader.results if model.history else {}
    kinds, clocks = model.given_kinds | results, model.conventions.clocks
    copied = filter(None, [*model.roles.ids, model.roles.time, *inline_columns(model.traces)])
    wanted = list(dict.fromkeys([*kinds, *copied, *clocks.values()]))
    request = _parsed(body)
    columns = _columns(request, wanted, list(results))
    rows = max(map(len, columns.values()), default=0)
    nested = {name: columns.pop(name) for name in nested_columns(model.traces) if name in columns}
    numbers: Columns = {}
    others: dict[str, pd.Series | Array] = {}
    written: dict[str, pd.Series] = {}
    for name, cells in columns.items():
        types, kind = set(map(type, cells)), kinds.get(name, "text")
        if types & {list, dict}:
            raise UserError(f"Column {name!r} holds a list or an object. Give one value per cell.")
        if str in types and _SURROGATE.search("".join(c for c in cells if isinstance(c, str))):
            raise UserError(f"Column {name!r} holds text that is not valid Unicode.")
        if kind == "number" and types <= _NUMBERS:
            numbers[name] = cells
        elif kind == "date" and types == {str} and (stamps := _iso_stamps(cells)) is not None:
            others[name] = stamps
        else:
            (others if kind == "text" else written)[name] = pd.Series(cells, dtype=object)
    values = np.array(list(numbers.values()), np.float64).reshape(len(numbers), rows)
    parts = [pd.DataFrame(values.T, columns=list(numbers))]
    if others:
        parts.append(pd.DataFrame(others))
    notes = []
    if written:
        # Dates, and numbers sent as text, are read as a file's cells are.
        table = model.read_cells(pd.DataFrame(written), kinds)
        parts.append(_flawless(table).frame)
        notes = table.notes
    frame = pd.concat(parts, axis=1) if len(parts) > 1 else parts[0]
    frame = add_clocks(frame, clocks)
    for name, cells in nested.items():
        frame[name] = pd.Series(cells, dtype=object)
    return _with_traces(model, Table(frame, notes, model.conventions), request.get("traces"))


def _iso_stamps(cells: list[str]) -> Array | None:
    """Stamps as programs send them need no reader, which takes longer than a live row's answer."""
    with suppress(ValueError):
        if all(map(_ISO_STAMP.fullmatch, cells)):
            return np.array(cells, "M8[us]")
    return None


def _with_traces(model: FittedModel, table: Table, traces: Any) -> Table:
    """`traces` is a table of readings or, for several sources, a list of those. Never a path."""
    if traces is not None:
        listed = traces if len(model.traces) > 1 and isinstance(traces, list) else [traces]
        traces = list(map(_readings, listed))
    frame, notes = model.summarize(table.frame, traces)
    return Table(frame, table.notes + notes, table.conventions)


def _readings(table: Any) -> pd.DataFrame:
    if not (isinstance(table, dict) or _is_list_of(dict, table)):
        raise UserError("`traces` must hold the readings, as a list of records or lists by column.")
    if isinstance(table, dict) and {"columns", "data"} <= table.keys():
        names = table["columns"] if isinstance(table["columns"], list) else []
        table = _from_split(table, list(map(str, names)))
    try:
        # As objects, since long ids beside a missing one would lose digits as floats.
        return pd.DataFrame(table, dtype=object)
    except (ValueError, TypeError) as error:
        raise UserError(f"`traces` is no table ({error}). Give a list for each column.") from None


def to_json_bytes(predictions: pd.DataFrame, notes: list[str]) -> bytes:
    """The body of a JSON response, with one record per row, and the notes if there are any."""
    names = predictions.columns.tolist()
    columns = [_json_values(values) for _, values in predictions.items()]
    records = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    answer = {"predictions": records, **({"notes": notes} if notes else {})}
    return json.dumps(answer, separators=(",", ":")).encode()


def _json_values(values: pd.Series) -> list[Any]:
    """JSON has no NaN, infinity or dates."""
    if values.dtype.kind == "M":
        return [None if stamp is pd.NaT else stamp.isoformat() for stamp in values.tolist()]
    return [
        None if isinstance(value, float) and not math.isfinite(value) else value
        for value in values.tolist()
    ]


def _flawless(table: Table) -> Table:
    """A file's stray cells count as missing, with a note. A program's request is refused."""
    if table.flaws:
        raise UserError(f"Column {table.flaws[0]}. Correct it, or send null or an empty cell.")
    return table


def _parsed(body: bytes) -> Any:
    try:
        # Whole numbers that might not fit a float stay text, as they would be in a file.
        return json.loads(body, parse_int=lambda text: int(text) if len(text) < 20 else text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"The request is not valid JSON: {error}.") from None


def _columns(request: Any, wanted: list[str], results: list[str]) -> Columns:
    """The cells of the wanted columns that the request has, under the model's spelling."""
    given = [key for key in _FORMATS if key in request] if isinstance(request, dict) else []
    if len(given) != 1:
        raise UserError(f"The request must be an object with exactly one of {listing(_FORMATS)}.")
    payload = request[given[0]]
    if given == ["dataframe_split"]:
        return _from_split(payload, wanted)
    if isinstance(payload, dict):
        return _from_lists(payload, wanted)
    if not _is_list_of(dict, payload):
        raise UserError(f"{given[0]} must be a list of objects, each from column names to values.")
    return _from_records(payload, wanted, results)


def _is_list_of(kind: type, items: Any) -> bool:
    return isinstance(items, list) and set(map(type, items)) <= {kind}


def _spelling(wanted: list[str], names: list[str], rows: int) -> dict[str, str]:
    """From the request's names to the model's."""
    if not rows:
        raise UserError("The request has no rows.")
    if rows * len(wanted) > MAX_CELLS:
        raise TooLarge(f"The request has over {MAX_CELLS:,} cells. Send fewer rows at a time.")
    return match_columns(wanted, names)


def _from_split(split: Any, wanted: list[str]) -> Columns:
    names, rows = map((split if isinstance(split, dict) else {}).get, ("columns", "data"))
    if not (isinstance(names, list) and _is_list_of(list, rows)):
        raise UserError("dataframe_split needs `columns`, the names, and `data`, a list of rows.")
    assert rows is not None
    names = [str(name) for name in names]
    spelling = _spelling(wanted, names, len(rows))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"`columns` repeats {listing(repeated)}. Name each column once.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            lacks = f", and so lacks {listing(names[len(row) :])}" if len(row) < len(names) else ""
            raise UserError(
                f"Row {number:,} has {len(row):,} values for {len(names):,} columns{lacks}."
            )
    cells = zip(names, zip(*rows, strict=True), strict=True)
    return {spelling[name]: list(column) for name, column in cells if name in spelling}


def _from_records(records: list[dict[str, Any]], wanted: list[str], results: list[str]) -> Columns:
    """A record may lack the `results`. One that brings any may lack the rest."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    columns, spelling = {}, _spelling(wanted, names, len(records))
    if late := {name: None for name, spelt in spelling.items() if spelt in results}:
        blank = dict.fromkeys(spelling)
        records = [(late if late.keys().isdisjoint(r) else blank) | r for r in records]
    for name, spelt in spelling.items():
        try:
            columns[spelt] = [record[name] for record in records]
        except KeyError:
            number = next(at for at, record in enumerate(records, 1) if name not in record)
            raise UserError(
                f"Row {number:,} lacks {name!r}. Send null for a missing value."
            ) from None
    return columns


def _from_lists(lists: dict[str, Any], wanted: list[str]) -> Columns:
    """A list of values per column, or the values of one row."""
    lists = {name: cells if isinstance(cells, list) else [cells] for name, cells in lists.items()}
    rows = max(map(len, lists.values()), default=0)
    if short := [name for name, cells in lists.items() if len(cells) < rows]:
        raise UserError(f"{listing(short)} must have {rows:,} values, as the longest column has.")
    return {spelt: lists[name] for name, spelt in _spelling(wanted, list(lists), rows).items()}
