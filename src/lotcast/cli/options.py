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

TargetColumn = Annotated[str | None, Option(metavar="COL", help="The column to predict.")]
Lot = Annotated[str | None, Option(metavar="COL", help="The column that names each row's lot.")]
Labels = Annotated[str | None, Option(metavar="FILE", help="Take the target from a second file.")]
TraceSources = Annotated[
    list[str] | None, valued("SOURCE", "The rows' sensor traces. Repeat it for several sources.")
]
Ids = Annotated[str | None, valued("COLS", "The column, or columns, that name each row.")]
TraceTime = Annotated[list[str] | None, valued("COL", "The traces' time column.")]
Step = Annotated[
    list[str] | None, valued("COL", "The traces' column, or tag, that names the step.")
]
BudgetSeconds = Annotated[
    float | None, Option(metavar="SECONDS", help="The most wall time for the whole command.")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask scheduler's workers.")
]

_READING = {
    "encoding": Annotated[str | None, valued("NAME", "The text encoding, such as gbk.")],
    "sheet": Annotated[str | None, valued("NAME", "The workbook's sheet.")],
    "separator": Annotated[str | None, valued("CHAR", "The character between cells.")],
    "decimal": Annotated[str | None, valued(".|,", "The decimal mark.")],
    "header": Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ],
    "header_row": Annotated[int | None, valued("N", "The line that names the columns, from 1.")],
    "skip_rows": Annotated[str | None, valued("LIST", "Lines to leave out, as in 2-4,-1.")],
    "year_first": Annotated[bool | None, Option("--year-first", help="24/01/02 is in 2024.")],
    "day_first": Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2027.")
    ],
    "missing": Annotated[list[str] | None, valued("LIST", "Values that mean missing.")],
    "query": Annotated[str | None, valued("SQL", "The query, if DATA is a database URL.")],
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
    """Validate the reading flags that `reads_tables` collected."""
    from lotcast.core.settings import check
    from lotcast.tables import ReadOptions

    return check(ReadOptions, reading, "the flags")
