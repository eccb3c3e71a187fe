"""Pick the traces that the report draws: the best and worst results, in the leading channels."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.models.findings import Driver, Overlay
from lotcast.training.ingestion.problem import Problem

_CHANNELS, _TRACES = 4, 5


def _merit(problem: Problem) -> tuple[Array, list[str]]:
    """A number per row, and what its highest and its lowest rows are called."""
    target, truth, spec = problem.target, problem.truth, problem.recipe.spec
    if target.classes:
        counts = np.bincount(truth, minlength=len(target.classes))
        merit = np.arange(len(counts)) if target.ordered else np.argsort(np.argsort(counts))
        return merit[truth], [str(target.classes[at]) for at in (merit.argmax(), merit.argmin())]
    if spec is None:
        return truth, [f"Highest {target.name}", f"Lowest {target.name}"]
    low, high = spec.limits
    return np.minimum(truth - low, high - truth), ["Best", "Worst"]


def find_overlays(problem: Problem, drivers: list[Driver]) -> list[Overlay]:
    """For the channels behind the strongest drivers. A step's duration shows in any channel."""
    if not problem.recipe.keep_rows:
        return []
    merit, labels = _merit(problem)
    owners = {s.name: (j, s.channel) for j in problem.traces for s in j.summarizer.summaries}
    overlays: dict[str, Overlay] = {}
    for column in (driver.columns[0] for driver in drivers if driver.clear):
        if column not in owners or len(overlays) == _CHANNELS:
            continue
        joined, channel = owners[column]
        sketches, summarizer = joined.sketches, joined.summarizer
        if channel is None and sketches.channels:
            # The one that moves most within a trace, for its noise.
            moves = np.nan_to_num(sketches.curves - sketches.curves[..., :1])
            noise = np.abs(np.diff(moves)).mean(axis=(0, 2)) + 1e-30
            channel = sketches.channels[(moves.std(axis=2).mean(axis=0) / noise).argmax()]
        if channel not in sketches.channels:
            continue
        curves = sketches.curves[:, sketches.channels.index(channel)]
        rows = problem.table_rows.get_indexer(sketches.rows)  # type: ignore[arg-type]
        known = np.flatnonzero((rows >= 0) & ~np.isnan(curves[:, 0]))
        ranked = known[np.argsort(-merit[rows[known]], kind="stable")]
        if count := min(_TRACES, len(ranked) // 2):
            ends = np.stack([ranked[:count], ranked[-count:]])
            name = f"{channel} ({summarizer.name})" if summarizer.name else channel
            clock = "Seconds" if summarizer.layout.has_dates else summarizer.layout.time or "Rows"
            overlay = Overlay(name, column, labels, clock, sketches.durations[ends], curves[ends])
            overlays.setdefault(name, overlay)
    return list(overlays.values())
