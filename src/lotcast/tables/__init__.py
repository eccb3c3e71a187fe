"""The one reader and writer of tables.

Names load on first use, so that the command line can import `options` without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lotcast.tables.cells import to_dates, to_numbers
    from lotcast.tables.databases import check_url, is_url
    from lotcast.tables.keys import match_column, match_columns, text_key
    from lotcast.tables.limits import available_memory
    from lotcast.tables.locations import describe_source, find_files
    from lotcast.tables.options import ReadOptions
    from lotcast.tables.parts import Kind, Source, Table
    from lotcast.tables.reader import read_batches, read_bytes, read_table
    from lotcast.tables.writer import check_output, table_format, to_csv_bytes, write_table
else:

    def __getattr__(name):
        if name in __all__:
            lightest_first = "options keys limits parts databases locations cells writer reader"
            for module in lightest_first.split():
                if name in (names := vars(import_module(f"{__name__}.{module}"))):
                    return globals().setdefault(name, names[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Kind", "ReadOptions", "Source", "Table", "available_memory", "check_output", "check_url",
    "describe_source", "find_files", "is_url", "match_column", "match_columns", "read_batches",
    "read_bytes", "read_table", "table_format", "text_key", "to_csv_bytes", "to_dates",
    "to_numbers", "write_table",
]  # fmt: skip
