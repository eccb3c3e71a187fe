"""The stage that adds the summaries of each result's traces to the table."""

import fnmatch
import math
from dataclasses import replace

import pandas as pd

from lotcast.core.errors import UserError, counted, listing, suggestion
from lotcast.history.durations import format_duration
from lotcast.recipes.recipe import Recipe
from lotcast.tables import Source, Table, describe_source, is_url, match_column, match_columns
from lotcast.tables.ids import shown_id, split_names
from lotcast.traces.join import Cells, Join
from lotcast.traces.joined import Joined, sketch
from lotcast.traces.layout import Layout, kept_conventions
from lotcast.traces.readings import Channel, Readings
from lotcast.traces.steps import FoundSteps, LabelledSteps, Steps
from lotcast.traces.store import Store
from lotcast.traces.summarizer import (
    START,
    Summarizer,
    Summary,
    describe_matches,
    filled_store,
    source_name,
)
from lotcast.training.ingestion.stages import Ingested
from lotcast.training.traces.detection import find_join, find_layout, read_head
from lotcast.training.traces.steps import find_steps, labelled_steps
from lotcast.training.traces.summaries import informative, list_summaries

_SAMPLE_TRACES = 200


def join_traces(ingested: Ingested) -> Ingested:
    """Summarise each result's traces, overall and step by step, as columns of the table."""
    recipe, results, joined = ingested.recipe, ingested.table, []
    sources: list[Source] = recipe.traces
    names = [source_name(source) for source in sources]
    if len(set(names)) < len(names) or not all(names):
        names = [f"traces {number}" for number in range(1, len(names) + 1)]
    urls = sum(map(is_url, sources))
    queries = iter(_one_each(recipe.trace_query, urls, "--trace-query"))
    spans = _one_each(recipe.trace_span, len(sources), "--trace-span")
    windows = _one_each(recipe.trace_window, len(sources), "--trace-window")
    frame, notes = results.frame, list(results.notes)
    for source, name, span, window in zip(sources, names, spans, windows, strict=True):
        shown, query = describe_source(source), next(queries) if is_url(source) else None
        if is_url(source) and query is None:
            raise UserError(f"Give --trace-query: the SQL that selects the traces in {shown}.")
        head = read_head(source, query, results, recipe)
        layout = find_layout(head, results, recipe, shown, query)
        join = find_join(layout, results, recipe, shown, span, window)
        cells = Cells(results.frame, layout, join, results.conventions)
        with filled_store(layout, cells, source, recipe.reading) as store:
            _require_matches(store, layout, join, results, shown)
            layout = replace(layout, conventions=kept_conventions(store.conventions))
            name = name if len(sources) > 1 else ""
            summarizer = _plan(store, layout, join, name, replace(results, frame=frame), recipe)
            table = summarizer.table(store, ingested.mapper).set_axis(frame.index)
            summarizer = replace(summarizer, summaries=informative(table, summarizer.summaries))
            joined.append(Joined(summarizer, source, sketch(store, summarizer)))
            notes += [*(f"Traces: {note}" for note in store.notes), describe_matches(store, source)]
        notes.append(_describe(summarizer))
        frame = pd.concat([frame, table[summarizer.names]], axis=1)
    steps = [j.summarizer.steps for j in joined]
    if recipe.step and not any(isinstance(each, LabelledSteps) for each in steps):
        raise UserError(f"`step` names {listing(recipe.step)}, which none of the traces has.")
    return replace(ingested, table=replace(results, frame=frame, notes=notes), traces=joined)


def _one_each(given: list[str], count: int, flag: str) -> list[str | None]:
    """A setting for each source. One serves all, and "auto" leaves a source to Lotcast."""
    if len(given) not in (0, 1, count):
        raise UserError(f"Give {flag} once, or once for each of {counted(count, 'source')}.")
    each = given if len(given) == count else (given or ["auto"]) * count
    return [None if value == "auto" else value for value in each]


def _require_matches(store: Store, layout: Layout, join: Join, results: Table, source: str) -> None:
    if store.rows_kept:
        return
    if strangers := store.cells.strangers:
        ours = shown_id(results.frame, layout.keys, 0)
        raise UserError(
            f"No {listing(layout.keys)} of the results (such as {ours!r}) is in "
            f"{source} (which has {next(iter(strangers.values()))!r}). Check --id and how the ids "
            "are written."
        )
    raise UserError(
        f"No reading in {source} belongs to a result, joined {_describe_join(layout, join)}. "
        "Check that both tables cover the same period, in the same time zone and unit."
    )


def _plan(
    store: Store, layout: Layout, join: Join, name: str, results: Table, recipe: Recipe
) -> Summarizer:
    """Settle the channels, the steps and the summaries on a sample of the traces."""
    sample = store.fetch(store.sample(_SAMPLE_TRACES))
    channels = [(c, False) for c in layout.numbers] + [(c, True) for c in layout.texts]
    for tag in sorted(store.tags.values()):
        numbers, words = (len(sample.channel(tag, is_text)[0]) for is_text in (False, True))
        channels += [] if match_column(tag, [str(results.target)]) else [(tag, words > numbers)]
    roles = [*recipe.late, *recipe.ignore, *recipe.segment, *filter(None, [recipe.lot])]
    listed, unusable = (_matching(p, channels) for p in (roles, [*recipe.late, *recipe.ignore]))
    steps = _steps(sample, [c for c in channels if c[0] not in unusable], recipe)
    summaries = list_summaries(sample, channels, steps, listed)
    suffix = f" ({name})" if name else ""
    named = [s if s.name in listed else replace(s, name=s.name + suffix) for s in summaries]
    if layout.time and not join.end:
        # Under another time, the folds go forward and no later start is like an earlier one.
        starts = [f"start {layout.time}{suffix}", layout.time]
        if start := starts[0] if recipe.time is None else match_column(recipe.time, starts):
            named.insert(0, Summary(start, START))
    # The results' own column stays, such as a tool or a duration that both tables have.
    taken = match_columns([s.name for s in named], results.frame.columns).values()
    unique = {s.name: s for s in named if s.name not in taken}
    return Summarizer(name, layout, join, steps, list(unique.values()))


def _matching(patterns: list[str], channels: list[Channel]) -> set[str]:
    names = [name for name, _ in channels]
    return {
        name
        for pattern in split_names(patterns, names)
        for name in names
        if match_column(pattern, [name]) or fnmatch.fnmatchcase(name.casefold(), pattern.casefold())
    }


def _steps(sample: Readings, channels: list[Channel], recipe: Recipe) -> Steps:
    kinds = dict(channels)
    for name in match_columns(split_names(recipe.step, kinds), kinds):
        if not (steps := labelled_steps(sample, (name, kinds[name]))).names:
            raise UserError(f"The step column {name!r} is empty. Leave out --step.")
        return steps
    if recipe.step and len(recipe.traces) == 1:
        hint = suggestion(recipe.step[0], kinds)
        raise UserError(f"`step` names {recipe.step[0]!r}, which the traces lack. {hint}")
    return find_steps(sample, channels)


def _describe_join(layout: Layout, join: Join) -> str:
    ways = [f"on {listing(layout.keys)}"] if layout.keys else []
    if join.start:
        ways.append(f"from {join.start!r} to {join.end!r}")
    elif join.window == math.inf:
        ways.append(f"up to {join.end!r}")
    elif join.end:
        ways.append(f"over the {format_duration(join.window, layout.has_dates)} up to {join.end!r}")
    return " and ".join(ways)


def _describe(summarizer: Summarizer) -> str:
    steps, layout = summarizer.steps, summarizer.layout
    cut = "They share no steps, so each is cut into thirds."
    if isinstance(steps, LabelledSteps):
        cut = f"{steps.channel!r} names {counted(len(steps.names), 'step')}."
    elif isinstance(steps, FoundSteps):
        cut = (
            f"Found {counted(len(steps.names), 'step')} in the course of {listing(steps.channels)}."
        )
    order = f"in the order of {layout.time!r}" if layout.time else "in the order of their rows"
    channels = counted(len(summarizer.by_channel.keys() - {None}), "channel")
    return (
        f"Joined the traces {_describe_join(layout, summarizer.join)}, {order}. {cut} "
        f"Summarised {channels} in {counted(len(summarizer.summaries), 'column')}."
    )
