"""SQL queries through SQLAlchemy, with secrets from the environment."""

import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa

from lotcast.core.errors import UserError
from lotcast.core.files import not_found
from lotcast.tables.arrays import from_objects
from lotcast.tables.keys import column_names
from lotcast.tables.limits import check_width
from lotcast.tables.parts import Part

#: As typed, or as it reads once a whole ODBC string has been URL-encoded.
_VARIABLE = re.compile(r"(?:\$|%24)(?:\{|%7B)(\w+)(?:\}|%7D)", re.I)
_PASSWORD = re.compile(r"^[^:]*://[^:/]*:([^@]*)@")
#: A parameter that holds a secret, with its value. `sslkey` is the name of a file.
_SECRET = re.compile(
    r"""(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|(?<!ssl)key|sig(?:nature)?
        |credentials(?:_base64|_info)?)
    (?:[\s+]|%20)* (?: =([^&;]*) | %3D(.*?)(?=%3B|[&;]|$) )""",
    re.I | re.X,
)
#: ODBC takes a value in braces.
_STAND_IN = re.compile(rf"(?:[\s+{{]|%20|%7B)*{_VARIABLE.pattern}(?:[\s+}}]|%20|%7D)*", re.I)
_REFUSALS = re.compile(
    r"password|authentication|denied|login failed|does not exist|unknown database", re.I
)
_SQLITE_DENIED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA)
_PART_CELLS = 500_000


def is_url(source: object) -> bool:
    """Whether the source is a URL rather than a path or a data frame."""
    return isinstance(source, str) and re.match(r"[A-Za-z][\w+]+://", source) is not None


def describe_url(url: str) -> str:
    """The URL without its user, password and parameters."""
    scheme, _, rest = url.partition("://")
    if re.search(r"\?\w+=.*@", rest):  # no telling where a secret with an @ in it ends
        return f"{scheme}://..."
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0].partition(';')[0]}"


def sqlite_file(url: str) -> Path | None:
    """The file of a SQLite URL, or None for any other URL."""
    file = re.match(r"sqlite[\w+]*:///(?!file:)([^?]+)", url)
    return Path(os.path.expandvars(file[1])) if file else None


def check_url(url: str) -> None:
    """Refuse a password in the URL itself: recipes and run parameters are stored and shown."""
    values = _PASSWORD.findall(url) + [a or b for a, b in _SECRET.findall(url)]
    if any(value and not _STAND_IN.fullmatch(value) for value in values):
        raise UserError(
            f"The URL of {describe_url(url)} holds a password or key. Put it in an environment "
            "variable, and write ${DB_PASSWORD} in its place (in single quotes in a shell)."
        )


def read_query(url: str, query: str | None) -> Iterator[Part]:
    """The query's rows. A database that cannot be reached raises ConnectionError."""
    import sqlalchemy
    from sqlalchemy.exc import DBAPIError, SQLAlchemyError

    source = describe_url(url)
    check_url(url)
    if not query:
        raise UserError(
            f"{source} is a URL. For a database add --query 'SELECT ...'; download a file first."
        )
    if unset := [name for name in _VARIABLE.findall(url) if name not in os.environ]:
        raise UserError(f"Set the environment variable {unset[0]}, which {source} needs.")
    if (file := sqlite_file(url)) and not file.is_file():
        raise not_found(file, f"There is no database file {file}. Check the path.")

    def reason(error: Exception) -> str:
        text = str(getattr(error, "orig", None) or error)
        for secret in filter(None, (os.environ[name] for name in _VARIABLE.findall(url))):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return " ".join(text.split())[:300]

    try:
        filled = _VARIABLE.sub(lambda variable: quote(os.environ[variable[1]], safe=""), url)
        # SQLAlchemy would read a %20 in the file's path as a space, and open another.
        address = sqlalchemy.make_url(filled).set(database=str(file) if file else None)
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    except (SQLAlchemyError, ImportError, ValueError) as error:
        raise UserError(
            f"Cannot use {source}: {reason(error)}. Check the URL and install its driver."
        ) from None
    connected = False
    try:
        with engine.connect() as connection:  # never committed
            connected = True
            if isinstance(sqlite := connection.connection.driver_connection, sqlite3.Connection):
                # SQLite carries out a DROP at once, and a query could switch this off again.
                sqlite.execute("PRAGMA query_only = ON")
                sqlite.set_authorizer(lambda action, *_: int(action in _SQLITE_DENIED))
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            result = streaming.exec_driver_sql(query)
            names = column_names(result.keys())
            check_width(len(names), source)
            for rows in result.partitions(max(_PART_CELLS // len(names), 1)):
                columns = [from_objects(cells) for cells in zip(*rows, strict=True)]
                yield Part(pa.table(columns, names), typed=True)
    except SQLAlchemyError as error:
        lost = isinstance(error, DBAPIError) and error.connection_invalidated
        if (
            lost
            or "is locked" in reason(error)
            or not (connected or _REFUSALS.search(reason(error)))
        ):
            raise ConnectionError(f"Cannot reach {source}: {reason(error)}") from None
        remedy = "Check --query." if connected else "Check the URL and the password."
        raise UserError(f"{source} answered: {reason(error)}. {remedy}") from None
