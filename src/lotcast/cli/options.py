"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from lotcast.tables import ReadOptions


def valued(metavar: str, text: str, *names: str) -> Any:
    """An option that takes a value."""
    return Option(*names, metavar=metavar, help=text)


AsJson = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
ModelRef = Annotated[
    str, Argument(metavar="MODEL", help="NAME (its champion), NAME@alias, NAME/3 or a folder.")
]
Name = Annotated[str, Argument(metavar="NAME", help="The model's name in the registry.")]
Data = Annotated[str, Argument(metavar="DATA", help="A file, folder, glob or database URL.")]
Out = Annotated[Path, Option("--output", "-o", metavar="OUT", help="The file to write.")]

Target = Annotated[str | None, Option(metavar="COL", help="The column to predict.")]
Lot = Annotated[str | None, Option(metavar="COL", help="The column that names each row's lot.")]
Labels = Annotated[str | None, Option(metavar="FILE", help="Take the target from a second file.")]
Budget = Annotated[
    float | None, Option(metavar="SECONDS", help="The most wall time for the whole command.")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask scheduler's workers.")
]

Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as gbk.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")]
Separator = Annotated[str | None, Option(metavar="CHAR", help="What parts the columns.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read 01/02/2027.")
]
Missing = Annotated[list[str] | None, Option(metavar="LIST", help="Values that mean missing.")]
Query = Annotated[str | None, Option(metavar="SQL", help="The query, if DATA is a database URL.")]


_READING = {
    "encoding": Encoding,
    "sheet": Sheet,
    "separator": Separator,
    "decimal": Decimal,
    "header": Header,
    "day_first": DayFirst,
    "missing": Missing,
    "query": Query,
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags. It receives those that were set as `reading`, a dict."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        flags = {key: arguments.pop(key) for key in _READING}
        flags["missing"] = [part for text in flags["missing"] or [] for part in text.split(",")]
        command(**arguments, reading={k: v for k, v in flags.items() if v not in (None, [])})

    own = inspect.signature(command).parameters
    parameters = [parameter for name, parameter in own.items() if name != "reading"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def read_options(reading: dict[str, Any]) -> "ReadOptions":
    from lotcast.core.settings import check
    from lotcast.tables import ReadOptions

    return check(ReadOptions, reading, "the flags")
