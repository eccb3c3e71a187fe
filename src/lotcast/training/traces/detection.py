"""Tell from its first rows how a source of traces is laid out, and how it joins the results."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types

from lotcast.core.column_names import name_words
from lotcast.core.errors import UserError, listing
from lotcast.history.durations import parse_duration
from lotcast.models.column_lists import find_column
from lotcast.recipes.recipe import Recipe
from lotcast.tables import Source, Table, match_column, match_columns
from lotcast.tables.conventions import Conventions
from lotcast.tables.ids import id_keys, safe_leniency, split_names
from lotcast.tables.inference import Inference
from lotcast.traces.join import Join
from lotcast.traces.layout import Layout, as_times, kept_conventions, trace_options
from lotcast.training.ingestion.roles import FEW_LEVELS, is_code

_HEAD_ROWS = 50_000
_TIME = re.compile(
    r"((.* )?(time ?stamp|date ?time|elapsed|zeit)|(sample |process |run )?time|t|ts|sec(ond)?s?"
    r"|min(ute)?s?|hours?|时间)( \w{1,7})?"
)
_UNIT = re.compile(r" *[(\[].*")
_TAG = re.compile(r"(tag|sensor|channel|signal|variable|parameter|point|item)( ?(name|id))?|name")
_VALUE = re.compile(r"(tag )?(value|val|reading|wert)|值|数值")
_START = re.compile(r"(.* )?(start(ed)?|beginn?|from|开始\w*)( .*)?")
_END = re.compile(r"(.* )?(end(e|ed)?|stop(ped)?|finish(ed)?|until|to|结束\w*)( .*)?")


def read_head(source: Source, query: str | None, results: Table, recipe: Recipe) -> Table:
    """The first rows of a trace source, with each column's kind inferred."""
    options = trace_options(source, recipe.reading, query)
    named = [*recipe.ids, *recipe.segment, *filter(None, [recipe.lot])]
    times = [*recipe.trace_time, *filter(None, [recipe.time])]
    written = [name for name in (*named, *split_names(named)) if not match_column(name, times)]
    # The first rows may leave open whether the day comes first. The whole source settles it.
    fallback = options.model_copy(update={"day_first": True})
    head = Inference(source, Conventions(options, fallback), None, written, _HEAD_ROWS).read()
    # A sensor may start late.
    empty = {name: np.nan for name in head.frame.columns if head.frame[name].isna().all()}
    conventions = head.conventions.model_copy(update={"day_first": results.conventions.day_first})
    return replace(head, frame=head.frame.assign(**empty), conventions=conventions)


def _named(pattern: re.Pattern[str], columns: list[str]) -> list[str]:
    return [name for name in columns if pattern.fullmatch(name_words(_UNIT.sub("", name)))]


def _given(names: list[str], columns: list[str]) -> str | None:
    """The column that one of `names` means. Each source has its own among them."""
    return next(iter(match_columns(split_names(names, columns), columns)), None)


def _is_dated(values: pd.Series) -> bool:
    return types.is_datetime64_any_dtype(values)


def _trace_time(head: pd.DataFrame, recipe: Recipe, source: str) -> str | None:
    if recipe.trace_time:
        if time := _given(recipe.trace_time, list(head.columns)):
            if types.is_string_dtype(head[time]):
                raise UserError(f"{time!r} in {source} holds neither dates nor numbers.")
            return time
        if len(recipe.traces) == 1:
            find_column(recipe.trace_time[0], head, "trace_time")
    numbers = _named(_TIME, list(head.select_dtypes("number").columns))
    dates = [name for name in head.columns if _is_dated(head[name])]
    times = [name for name in dates + numbers if head[name].nunique() > 1]
    # A batch's date, or a set time, stands still while the readings go on.
    return next((n for n in times if head[n].nunique() * 20 > head[times].nunique().max()), None)


def _keys(head: pd.DataFrame, results: Table, recipe: Recipe, time: str | None) -> dict[str, str]:
    """The columns that both tables name things by, from the traces' spelling to the results'."""
    frame = results.frame
    ids = [find_column(name, frame, "id") for name in split_names(recipe.ids, frame.columns)]
    codes = [n for n in frame.columns if n != results.target and not types.is_float_dtype(frame[n])]
    shared = match_columns(
        [n for n in codes if is_code(frame[n])], [n for n in head.columns if n != time]
    )
    given = match_columns(ids, [name for name in head.columns if name != time])
    if given and len(given) == len(ids):
        return given
    roles = split_names([*recipe.segment, *filter(None, [recipe.lot])], frame.columns)
    # A whole number that both tables have may be a setting, which the traces measure.
    return given | {
        theirs: ours
        for theirs, ours in shared.items()
        if match_column(ours, roles) or types.is_string_dtype(frame[ours]) or frame[ours].is_unique
    }


def _tag_and_value(
    head: pd.DataFrame, keys: list[str], time: str | None, recipe: Recipe
) -> tuple[str | None, str | None]:
    """A historian's columns, by their names or by the way in which the tags take turns."""
    others = [name for name in head.columns if name not in (*keys, time)]
    numbers = [name for name in others if types.is_numeric_dtype(head[name])]
    value = _given(recipe.trace_value, others)
    value = value or next(iter(_named(_VALUE, others) or numbers[: len(numbers) == 1]), None)
    if value is None or time is None:
        return None, None
    others.remove(value)
    tag = _given(recipe.trace_tag, others) or next(iter(_named(_TAG, others)), None)
    if tag is None and len(numbers) <= 1:
        ordered = head[others].iloc[np.lexsort((head[time], id_keys(head, keys)[0]))]
        turns = (ordered != ordered.shift()).mean()[ordered.nunique() * 5 < len(head)]
        tag = str(turns.idxmax()) if len(turns) and turns.max() > 0.4 else None
    return (tag, value) if tag else (None, None)


def find_layout(
    head: Table, results: Table, recipe: Recipe, source: str, query: str | None
) -> Layout:
    """Which columns hold the keys, the time and the channels."""
    frame = head.frame
    time = _trace_time(frame, recipe, source)
    keys = _keys(frame, results, recipe, time)
    tag, value = _tag_and_value(frame, list(keys), time, recipe)
    # Some exports repeat the result beside every reading.
    target = match_column(str(results.target), frame.columns)
    others = frame.drop(columns=[*keys, *filter(None, [time, tag, value, target])])
    clocks = getattr(head.conventions, "clocks", {}).values()
    named = split_names([*recipe.segment, *filter(None, [recipe.lot])], frame.columns)
    texts = [
        name
        for name in others.columns
        if match_column(name, named)
        or (types.is_string_dtype(others[name]) and others[name].nunique() <= len(frame) / 2)
    ]
    return Layout(
        keys=list(keys.values()),
        time=time,
        has_dates=time is not None and _is_dated(frame[time]),
        numbers=[
            n
            for n in others.select_dtypes(["number", "bool"]).columns
            if n not in (*texts, *clocks)
        ],
        texts=[name for name in texts if name not in clocks],
        tag=tag,
        value=value,
        query=query,
        conventions=kept_conventions(head.conventions),
    )


def find_join(
    layout: Layout,
    results: Table,
    recipe: Recipe,
    source: str,
    span: str | None,
    window: str | None,
) -> Join:
    """By the keys alone, unless there are none or each has results at several times."""
    frame, keys = results.frame, layout.keys
    join, groups = Join(safe_leniency(frame, keys)), id_keys(frame, keys)[0]
    start, end = _span(layout, results, recipe, span, window)
    # Tools are few, and batches many.
    names_batches = bool(keys) and groups.max() >= min(FEW_LEVELS, len(frame) / 2)
    is_named = bool(_given([*recipe.ids, *filter(None, [recipe.lot])], keys))
    recurs = end is not None and frame[end].groupby(groups).nunique().median() > 1
    if (names_batches or is_named) and not (span or window or recurs):
        return join
    if end is None:
        lacks = "the results have no time like theirs" if layout.time else "they have no time"
        raise UserError(
            f"The traces in {source} cannot be joined to the results by an id, and {lacks}. "
            "Name the shared columns with --id, or the times with --time and --trace-time. The "
            f"results have {listing(frame.columns, 15)}, and the traces "
            f"{listing(layout.columns, 15)}."
        )
    if start is not None:
        return replace(join, start=start, end=end)
    if window is not None:
        length = parse_duration(window, "--trace-window", layout.has_dates)
    elif names_batches:
        length = np.inf
    else:
        times = pd.Series(as_times(frame[end], layout.has_dates, results.conventions))
        gaps = times.sort_values().groupby(pd.Series(groups)).diff()
        length = gaps[gaps > 0].median()
    if not length > 0:
        raise UserError("Give --trace-window: how far back each result's readings go, such as 2h.")
    return replace(join, end=end, window=float(length))


def _span(
    layout: Layout, results: Table, recipe: Recipe, span: str | None, window: str | None
) -> tuple[str | None, str | None]:
    """The results' columns for the start, if any, and the end of their readings."""
    frame = results.frame
    if layout.time is None:
        return None, None
    if span is not None:
        names = [
            find_column(name, frame, "trace_span") for name in split_names([span], frame.columns)
        ]
        if len(names) != 2:
            raise UserError("--trace-span takes the columns of the start and the end, as in A,B.")
        return names[0], names[1]
    kind = _is_dated if layout.has_dates else types.is_numeric_dtype
    alike = [name for name in frame.columns if name != results.target and kind(frame[name])]
    starts, ends = _named(_START, alike), _named(_END, alike)
    if not layout.has_dates:
        # `start_temp` and `end_temp` are no span.
        starts, ends = ([n for n in names if _is_clock(n)] for names in (starts, ends))
    if len(starts) == len(ends) == 1 and starts != ends and window is None:
        return starts[0], ends[0]
    if recipe.time is not None and (time := match_column(recipe.time, frame.columns)):
        return None, time if time in alike or types.is_string_dtype(frame[time]) else None
    times = [*match_columns([layout.time], alike), *ends]
    times += alike if layout.has_dates else _named(_TIME, alike)
    return None, next(iter(times), None)


def _is_clock(name: str) -> bool:
    words = name_words(name).split()
    return len(words) == 1 or any(map(_TIME.fullmatch, words))
