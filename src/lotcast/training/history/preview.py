"""Try a history on the newest rows of a table that was given none, to say what it would gain."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.history.durations import format_duration
from lotcast.history.forecaster import target_columns
from lotcast.models.log_reader import column_times
from lotcast.training.evaluation import Evaluation
from lotcast.training.history.fitting import fit_history
from lotcast.training.ingestion.problem import Problem
from lotcast.training.ingestion.stages import Ingested

_FEWEST_RESULTS, _MOST_RESULTS, _MOST_CELLS = 90, 900, 2_000_000
#: Unless most rows are readings alone, successive results must be this much alike.
_ALIKE = 0.3
#: A gain is clear if both halves of the compared rows show this much.
_CLEAR_GAIN = 0.1


def preview_history(ingested: Ingested, problem: Problem) -> Problem:
    """Add what `--history` and `--lab-delay` would predict, if the rows look like a process."""
    assert problem.times is not None
    table, order = ingested.table.frame, np.argsort(problem.times, kind="stable")[-_MOST_RESULTS:]
    truth = target_columns(problem.truth[order], len(problem.target.classes))
    centred, gaps = truth - truth.mean(axis=0), np.diff(np.unique(problem.times[order]))
    is_alike = (centred[1:] * centred[:-1]).sum() > _ALIKE * np.square(centred).sum()
    is_sparse = len(table) >= 2 * len(problem.truth) and problem.recipe.window is None
    if problem.positions is not None or len(gaps) < _FEWEST_RESULTS or not (is_alike or is_sparse):
        return problem

    times = column_times(table, str(problem.roles.time), problem.has_dates, problem.conventions)
    rows = np.flatnonzero(times >= problem.times[order[0]])
    rows = rows[np.argsort(times[rows], kind="stable")][-_MOST_CELLS // table.shape[1] :]
    timeline, order = table.iloc[rows], order[problem.times[order] > times[rows[0]]]
    if len(order) < _FEWEST_RESULTS:
        return problem
    until, gap = problem.times[order[2 * len(order) // 3]], float(np.median(gaps))
    later = order[problem.times[order] >= until]
    history = fit_history(problem, timeline, gap, until)
    frame = history.extend(
        timeline, problem.conventions, timeline.index.isin(problem.table_rows[later])
    )
    frame, forecaster = frame.loc[problem.table_rows[later]], history.forecaster
    assert forecaster is not None

    derived, terms = (
        frame[[c.name for c in history.columns]].to_numpy(),
        len(forecaster.coefficients),
    )
    columns = np.hstack([history.reader.sensors.transform(frame, problem.conventions), derived])
    predicted = {
        "--history": forecaster.regressors.of(columns)[:, :terms] @ forecaster.coefficients,
        f"--lab-delay {format_duration(gap, problem.has_dates)}": derived[:, -forecaster.width :][
            :, : truth.shape[1]
        ],
    }
    if problem.recipe.history or not any(d.dead_time or d.smoothing for d in history.delays):
        del predicted["--history"]
    previews = {
        flag: pd.DataFrame(values * forecaster.spreads + forecaster.centres, later)
        for flag, values in predicted.items()
    }
    return replace(problem, previews=previews)


def history_advice(evaluation: Evaluation) -> list[str]:
    """A sentence for each flag whose preview clearly beats the model on held-out rows."""
    problem, held_out, notes = evaluation.prepared.problem, evaluation.held_out.predictions, []
    for flag, preview in problem.previews.items():
        _, theirs, ours = np.intersect1d(preview.index, evaluation.rows, return_indices=True)
        truth = target_columns(held_out.truth[ours], len(problem.target.classes))
        errors = np.square(
            [preview.to_numpy()[theirs], held_out.predicted[ours, -truth.shape[1] :]] - truth
        )
        halves = np.array_split(errors, 2, axis=1)
        if len(ours) < _FEWEST_RESULTS // 3 or min(map(_gain, halves)) < _CLEAR_GAIN:
            continue
        by = f"would cut the error by about {round(_gain(errors) * 20) / 20:.0%}"
        notes.append(
            f"Earlier sensor readings {by}. Add {flag}."
            if flag == "--history"
            else f"Earlier readings and results {by}, if each result is known in time for the "
            f"next. Add {flag}, or however long yours take."
        )
    return notes


def _gain(squared_errors: Array) -> float:
    theirs, ours = squared_errors.mean(axis=(1, 2))
    return float(1 - np.sqrt(theirs / ours)) if ours else 0.0
