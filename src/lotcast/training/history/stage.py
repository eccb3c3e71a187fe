"""The stage that adds to each labelled row what the rows before it tell."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.history.durations import parse_duration
from lotcast.models.history import History, Tracks
from lotcast.training.history.fitting import fit_history
from lotcast.training.ingestion.folds import FoldPlan
from lotcast.training.ingestion.problem import Problem
from lotcast.training.ingestion.stages import Ingested

_NAMED_DELAYS = 4


def add_history(ingested: Ingested, problem: Problem, plan: FoldPlan) -> Problem:
    """Find the sensors' delays, and derive each row's columns from earlier readings and results.

    Rows without a label are part of the history. Its shape comes from the results before the first
    held-out row, and each derived value from what was known at its row's time.
    """
    timeline, recipe = ingested.table.frame, problem.recipe
    assert problem.times is not None
    if problem.positions is not None:
        raise UserError(
            "--history needs every row in time order, and a cluster trains this table on a "
            "sample. Leave out --cluster, or raise `sample_rows`."
        )
    lab_delay = None
    if recipe.lab_delay is not None:
        lab_delay = parse_duration(recipe.lab_delay, "--lab-delay", problem.has_dates)
    until = min(problem.times[split.test].min() for split in plan.outer)
    history = fit_history(problem, timeline, lab_delay, until)

    tracks: Tracks = {}
    wild_rows = problem.wild.table_rows if problem.wild else pd.Index([], int)
    wanted = timeline.index.isin(problem.table_rows.append(wild_rows))
    frame = history.extend(timeline, problem.conventions, wanted, tracks)
    kept = {segment: track.compact() for segment, track in tracks.items() if recipe.keep_rows}
    return replace(
        problem,
        frame=frame.loc[problem.table_rows].reset_index(drop=True),
        wild=problem.wild and replace(problem.wild, frame=frame.loc[wild_rows]),
        timeline=timeline,
        history=replace(history, tracks=kept, slopes=_slopes(history, tracks)),
        notes=[*problem.notes, _describe(history)],
    )


def _slopes(history: History, tracks: Tracks) -> Array | None:
    """How each segment's forecast answers to the regressors now, and then their mean."""
    if (forecaster := history.forecaster) is None:
        return None
    states = (history.track(segment, tracks).states[-1].forecast for segment in history.known)
    slopes = [forecaster.slopes(state) for state in states if state]
    return np.array([*slopes, np.mean(slopes, axis=0)])


def _describe(history: History) -> str:
    if not history.delays:
        return "No sensor has a clear delay or smoothing."
    named = [f"{delay.sensor!r} {history.describe(delay)}" for delay in history.delays]
    more = len(named) - _NAMED_DELAYS
    return f"Sensors act: {'; '.join(named[:_NAMED_DELAYS])}{f'; and {more} more' * (more > 0)}."
