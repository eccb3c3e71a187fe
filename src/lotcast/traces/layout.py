"""Which columns of a trace source hold what, and reading it in batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError, listing
from lotcast.storage import stored
from lotcast.tables import (
    Kind,
    ReadOptions,
    Source,
    Table,
    describe_source,
    is_url,
    to_dates,
    to_numbers,
)
from lotcast.tables.conventions import Conventions
from lotcast.tables.expectation import Expectation
from lotcast.tables.options import Learned

_OF_ONE_FILE = ("sheet", "header_row", "skip_rows", "header")


def trace_options(source: Source, options: ReadOptions, query: str | None) -> ReadOptions:
    """How to read traces, given how their results are read."""
    changes = dict.fromkeys(_OF_ONE_FILE) | {"query": query if is_url(source) else None}
    return options.model_copy(update=changes)


def kept_conventions(conventions: ReadOptions) -> dict[str, Any]:
    """What a `Layout` stores of them."""
    return conventions.model_dump(exclude_defaults=True, exclude={"query"})


def as_times(values: pd.Series, has_dates: bool, conventions: ReadOptions) -> Array:
    """Seconds since 1970, or the column's own numbers. NaN where there is no time."""
    if not has_dates:
        return to_numbers(values, conventions)
    dates = to_dates(values, conventions)
    return np.asarray((dates - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


@stored("trace layout")
@dataclass(frozen=True)
class Layout:
    """The columns of a trace source: one per channel, or a historian's tag and value."""

    #: The columns that it shares with the results.
    keys: list[str]
    #: None if the readings go by their order.
    time: str | None
    has_dates: bool
    #: Channels with a column of their own.
    numbers: list[str]
    texts: list[str]
    tag: str | None
    value: str | None
    #: For a database.
    query: str | None
    #: What reading the training traces settled.
    conventions: dict[str, Any]

    @property
    def required(self) -> list[str]:
        """The columns that every batch must have. A channel may come and go between files."""
        return [*self.keys, *filter(None, [self.time, self.tag, self.value])]

    @property
    def columns(self) -> list[str]:
        """Every column that is read."""
        clocks = self.conventions.get("clocks", {}).values()
        return [*self.required, *self.numbers, *self.texts, *clocks]

    def batches(self, source: Source, options: ReadOptions) -> Iterator[Table]:
        """The source in pieces, with its columns spelt as in training."""
        written = [*self.keys, *self.texts, *filter(None, [self.tag, self.value])]
        # A column that is both expected and verbatim is only renamed.
        kinds: dict[str, Kind] = dict.fromkeys(written, "text")
        kinds.update(dict.fromkeys(self.numbers, "number"))
        if self.time:
            kinds[self.time] = "date" if self.has_dates else "number"
        options, name = trace_options(source, options, self.query), describe_source(source)
        conventions = Conventions(options, Learned(**self.conventions))
        reading = Expectation(source, conventions, kinds, written, for_model=False)
        for table in reading.batches():
            if absent := [column for column in self.required if column not in table.frame]:
                raise UserError(
                    f"The traces in {name} lack {listing(absent)}. Their columns are "
                    f"{listing(table.frame.columns, 30)}. Give traces like those of the training."
                )
            yield table
