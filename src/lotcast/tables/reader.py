"""The one way in for tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from lotcast.tables.conventions import Conventions
from lotcast.tables.databases import is_url
from lotcast.tables.expectation import Expectation
from lotcast.tables.ids import split_names
from lotcast.tables.inference import Inference
from lotcast.tables.keys import match_column
from lotcast.tables.labels import join_labels, label_column
from lotcast.tables.locations import describe_source
from lotcast.tables.options import ReadOptions
from lotcast.tables.parts import Kind, Request, Source, Table
from lotcast.tables.sources import read_parts

_DETECT = ReadOptions()
_OF_ONE_FILE = ("sheet", "header_row", "skip_rows")


def read_table(
    source: Source,
    options: ReadOptions = _DETECT,
    *,
    labels: Source | None = None,
    target: str | None = None,
    id_columns: Sequence[str] = (),
    verbatim: Collection[str] = (),
    expected: Mapping[str, Kind] | None = None,
    optional: Mapping[str, Kind] | None = None,
    fallback: ReadOptions | None = None,
) -> Table:
    """Read a file, folder, glob, database or data frame.

    `target` comes back as written if it could be classes; list it in `verbatim` too if it is
    known to be. `labels` holds the target, matched on `id_columns` or by position. `verbatim`
    columns stay text. `expected` gives a model's columns and kinds in place of inference,
    `optional` the kinds of further columns that may be absent, and `fallback` the model's
    conventions, for what this source leaves open.
    """
    verbatim = [*verbatim, *dict.fromkeys([*id_columns, *split_names(id_columns)])]
    if labels is None:
        return _read(source, options, target, verbatim, expected, fallback, optional)
    data = _read(source, options, None, verbatim, expected, fallback, optional)
    query = options.query if is_url(labels) else None
    options = options.model_copy(update={"query": query} | dict.fromkeys(_OF_ONE_FILE))
    ids = split_names(id_columns, data.frame.columns)
    names = tuple(name for name in (target, *ids) if name)
    first = next(read_parts(labels, Request(options, names)), None)
    column = label_column(first, target, ids, describe_source(labels))
    if column and target and match_column(target, verbatim):
        verbatim.append(column)
    # The labels follow a model's decimal mark at most, and never that of the data's file.
    rules = data.conventions.model_copy(update={"decimal": fallback and fallback.decimal})
    found = _read(labels, options, column, verbatim, None, rules)
    sources = describe_source(source), describe_source(labels)
    return join_labels(data, found, target, ids, sources)


def read_batches(
    source: Source,
    options: ReadOptions = _DETECT,
    *,
    expected: Mapping[str, Kind],
    verbatim: Collection[str] = (),
    fallback: ReadOptions | None = None,
) -> Iterator[Table]:
    """What `read_table` gives, in pieces and in constant memory. The last piece has the notes."""
    return Expectation(source, Conventions(options, fallback), expected, verbatim).batches()


def read_bytes(
    raw: bytes,
    options: ReadOptions = _DETECT,
    *,
    expected: Mapping[str, Kind],
    verbatim: Collection[str] = (),
    fallback: ReadOptions | None = None,
) -> Table:
    """Read the CSV body of a request."""
    return _read(bytes(raw), options, None, verbatim, expected, fallback)


def _read(
    source: Source | bytes,
    options: ReadOptions,
    target: str | None,
    verbatim: Collection[str],
    expected: Mapping[str, Kind] | None,
    fallback: ReadOptions | None,
    optional: Mapping[str, Kind] | None = None,
) -> Table:
    conventions = Conventions(options, fallback)
    if expected is None:
        return Inference(source, conventions, target, verbatim).read()
    return Expectation(source, conventions, expected, verbatim, optional or {}, target).read()
