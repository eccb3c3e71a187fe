"""Add a model's summaries to new rows, however their traces are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.errors import UserError, counted, listing
from lotcast.models.column_lists import named_column
from lotcast.models.inputs import Frame, as_frame
from lotcast.models.unusual import Reasons
from lotcast.tables import ReadOptions, Source, match_columns
from lotcast.tables.ids import id_keys
from lotcast.traces.summarizer import Mapper, Summarizer, map_here, source_name

#: One source of traces or, for a model that was trained on several, a list of them.
TraceInput = Source | Frame | Sequence[Source | Frame] | None


def as_sources(given: TraceInput) -> list[Source]:
    """Paths and frames. A list of records is one source."""
    if given is None:
        return []
    is_list = isinstance(given, list | tuple) and not any(map(_is_record, given[:1]))
    listed: Any = given if is_list else [given]
    return [each if isinstance(each, str | Path) else as_frame(each) for each in listed]


def _is_record(item: object) -> bool:
    return isinstance(item, dict) and not any(map(np.ndim, item.values()))


@dataclass(frozen=True)
class Traces:
    """The sources of some rows' traces, how to read them, and where to summarise them."""

    sources: Sequence[Source] = ()
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    mapper: Mapper = map_here
    #: Whether rows may come without them, as a late lab result does.
    are_optional: bool = False


NO_TRACES = Traces()


def nested_columns(summarizers: list[Summarizer]) -> list[str]:
    """Per source, the column in which each row may bring its own readings."""
    return [f"traces_{at + 1}" if at else "traces" for at in range(len(summarizers))]


def inline_columns(summarizers: list[Summarizer]) -> list[str]:
    """The columns through which a single table can bring traces: see `with_summaries`."""
    own = summarizers[0].layout.columns if len(summarizers) == 1 else []
    return [*own, *nested_columns(summarizers)]


def with_summaries(
    summarizers: list[Summarizer], frame: pd.DataFrame, conventions: ReadOptions, traces: Traces
) -> tuple[pd.DataFrame, list[str]]:
    """The rows with the summaries of their traces, and notes on what did not match.

    Without sources, the rows must bring the summaries, or their readings in `nested_columns`.
    Or they are readings themselves, and then the first row of each id is returned.
    """
    sources, nested = list(traces.sources), nested_columns(summarizers)
    if not summarizers:
        if sources:
            raise UserError("This model was trained without traces. Leave out --traces.")
        return frame, []
    if sources:
        sources = _in_order(summarizers, sources)
    elif all(name in frame for name in nested):
        pairs = zip(summarizers, nested, strict=True)
        sources = [_unnested(frame, name, summarizer) for summarizer, name in pairs]
    elif all(frame.columns.isin(s.names).sum() > len(s.names) / 2 for s in summarizers):
        return frame, []
    elif _are_readings(frame, summarizers):
        sources, (only,) = [frame], summarizers
        names = list(match_columns(only.layout.keys, map(str, frame.columns)))
        codes, keys = id_keys(frame, names, only.join.leniency)
        frame = frame[~keys[codes].duplicated()]
    elif traces.are_optional:
        return frame, []
    else:
        raise UserError(
            "This model predicts from sensor traces, and the rows bring none. Give --traces, or "
            "`traces` in Python and in a request."
        )
    tables, notes = [], []
    for summarizer, source in zip(summarizers, sources, strict=True):
        table, more = summarizer.apply(frame, conventions, source, traces.options, traces.mapper)
        tables.append(table)
        notes += more
    replaced = [*nested, *(name for summarizer in summarizers for name in summarizer.names)]
    return pd.concat([frame.drop(columns=replaced, errors="ignore"), *tables], axis=1), notes


def _in_order(summarizers: list[Summarizer], sources: list[Source]) -> list[Source]:
    """As in training: by their names if those are the same, and otherwise as they are given."""
    names = [summarizer.name for summarizer in summarizers]
    if len(sources) != len(names):
        raise UserError(
            f"This model takes {counted(len(names), 'source')} of traces, not {len(sources)}"
            + (
                f": give {listing(names)}, in that order."
                if names[1:]
                else ". Join them in a folder."
            )
        )
    given = {source_name(source): source for source in sources}
    return [given[name] for name in names] if given.keys() == {*names} else sources


def _are_readings(frame: pd.DataFrame, summarizers: list[Summarizer]) -> bool:
    layout, join = summarizers[0].layout, summarizers[0].join
    needed = [*layout.required, *layout.numbers[:1]]
    has_all = len(match_columns(needed, map(str, frame.columns))) == len(needed)
    return has_all and len(summarizers) == 1 and join.end is None


def _unnested(frame: pd.DataFrame, name: str, summarizer: Summarizer) -> pd.DataFrame:
    """The readings of all rows as one table, each under its row's keys."""
    keys = {k: v for k in summarizer.layout.keys if (v := named_column(frame, k)) is not None}
    parts = []
    for at, cell in enumerate(frame[name]):
        if isinstance(cell, dict | list | np.ndarray | pd.DataFrame):
            part = as_frame(list(cell) if isinstance(cell, np.ndarray) else cell)
            parts.append(part.assign(**{key: values.iloc[at] for key, values in keys.items()}))
        elif not pd.isna(cell):
            raise UserError(f"{name!r} must hold each row's readings, as a list of records.")
    if not (parts := [part for part in parts if len(part)]):
        # A reading without a time or a key belongs to no result.
        return pd.DataFrame(np.nan, [0], summarizer.layout.columns)
    # Rows that share a key, or whose spans overlap, bring the same readings.
    readings = pd.concat(parts, keys=range(len(parts)))
    owners = pd.Series(readings.index.get_level_values(0))
    copies = id_keys(readings, list(readings.columns))[0]
    return readings[(owners == owners.groupby(copies).transform("first")).to_numpy()]


def with_missing_traces(
    reasons: Reasons, summarizers: list[Summarizer], frame: pd.DataFrame
) -> Reasons:
    """The reasons why rows are unusual, with one for a missing trace in place of hundreds."""
    for summarizer in summarizers:
        rows = np.arange(len(frame))
        for name in (name for name in summarizer.names if name in frame):
            if not len(rows := rows[pd.isna(frame[name].array[rows])]):
                break
        else:
            own = tuple(f"{name} is " for name in summarizer.names)
            others = {
                why: np.setdiff1d(at, rows) if why.startswith(own) else at
                for why, at in reasons.items()
            }
            missing = f"no trace was found{f' in {summarizer.name}' * bool(summarizer.name)}"
            reasons = {why: at for why, at in ({missing: rows} | others).items() if len(at)}
    return reasons
