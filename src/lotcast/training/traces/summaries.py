"""List the summaries of a source, and drop those that say nothing new. No target is seen."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.traces.readings import Channel, Readings
from lotcast.traces.statistics import STATISTICS
from lotcast.traces.steps import LabelledSteps, Steps, Thirds
from lotcast.traces.summarizer import DURATION, LABEL, Summary
from lotcast.transformers.deduplicate import unit_ranks

#: Of a source with many channels and steps, the steps get only the first few statistics.
_MOST_SUMMARIES = 2_000
_ALIKE, _SAMPLE_ROWS = 0.998, 2_000


def list_summaries(
    sample: Readings, channels: list[Channel], steps: Steps, listed: Collection[str]
) -> list[Summary]:
    """All but the start, the plainest first. A `listed` channel gets one, under its own name."""
    scopes = ["", *steps.names]
    summaries = [Summary("duration", DURATION)]
    if not isinstance(steps, Thirds):
        summaries += [
            Summary(f"duration of {name}", DURATION, scope=scope)
            for scope, name in enumerate(steps.names, 1)
        ]
    moving = []
    for name, is_text in channels:
        rows, values = sample.channel(name, is_text)
        changes = sample.traces[rows[1:]][
            (np.diff(values) != 0) & (np.diff(sample.traces[rows]) == 0)
        ]
        if name in listed or (is_text and len(np.unique(changes)) <= 0.05 * len(sample)):
            summaries.append(Summary(name, LABEL if is_text else "mean", name))
        elif isinstance(steps, LabelledSteps) and name == steps.channel:
            # It tells the route, where traces take several.
            summaries += [] if is_text else [Summary(f"first {name}", "first", name)]
        elif not is_text:
            moving.append(name)
    room = _MOST_SUMMARIES // max(len(moving), 1)
    overall = int(np.clip(room // 2, 3, len(STATISTICS)))
    in_steps = max((room - overall) // len(steps.names), 1)
    return summaries + [
        Summary(form.format(name) + (f" in {where}" if scope else ""), statistic, name, scope)
        for place, (statistic, form) in enumerate(STATISTICS.items())
        for scope, where in enumerate(scopes)
        if place < (in_steps if scope else overall)
        for name in moving
    ]


def informative(table: pd.DataFrame, summaries: list[Summary]) -> list[Summary]:
    """Without constants, and without numbers that rank the results as an earlier one does."""
    numbers = [s for s in summaries if s.is_statistic]
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:_SAMPLE_ROWS])
    dropped = {s.name for s in numbers if _is_constant(table[s.name].to_numpy())}
    # All that a channel has which never moves within a trace, such as a set point, is its mean.
    still = {
        s.channel
        for s in numbers
        if (s.statistic, s.scope) == ("spread", 0) and not table[s.name].any()
    }
    dropped |= {
        s.name for s in numbers if s.channel in still and (s.scope or s.statistic != "mean")
    }
    varying = [s.name for s in numbers if s.name not in dropped]
    ranks = unit_ranks(table.iloc[rows][varying].to_numpy(float))
    is_alike = np.triu(np.abs(ranks.T @ ranks) >= _ALIKE, 1)
    for first, name in enumerate(varying):
        if name not in dropped:
            dropped.update(varying[later] for later in np.flatnonzero(is_alike[first]))
    return [summary for summary in summaries if summary.name not in dropped]


def _is_constant(values: Array) -> bool:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return not high - low > 1e-9 * max(high, -low)
