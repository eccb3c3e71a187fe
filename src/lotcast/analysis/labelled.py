"""Score a model on labelled rows that the user brings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.analysis.lots.rates import find_lot_column
from lotcast.core.arrays import Array, Rows
from lotcast.core.errors import UserError, counted
from lotcast.metrics.scores import LabelledPredictions
from lotcast.metrics.uncertainty import TIME_STRETCHES
from lotcast.models.card import Score
from lotcast.models.ensemble import choose
from lotcast.models.log_reader import column_times
from lotcast.models.model import FittedModel
from lotcast.models.row_keys import hash_labels
from lotcast.models.scoring import naive_predictions, score_segments, summarise
from lotcast.models.segments import SegmentScore
from lotcast.models.traces import NO_TRACES, Traces
from lotcast.models.unusual import UnusualTally
from lotcast.tables import ReadOptions, Source, Table, match_columns


@dataclass(frozen=True)
class Labelled:
    """The labelled rows of a table, with a model's predictions for them."""

    #: The rows that have a label.
    frame: pd.DataFrame
    predictions: LabelledPredictions
    #: What an interval resamples: lots if the rows name them, or else rows.
    units: Array
    notes: list[str]

    def take(self, rows: Rows) -> "Labelled":
        """The same for a subset of the rows."""
        return Labelled(
            self.frame.iloc[rows], self.predictions.take(rows), self.units[rows], self.notes
        )


def predict_labelled(
    model: FittedModel,
    source: Source,
    options: ReadOptions | None = None,
    labels: Source | None = None,
    lot: str | None = None,
    traces: Traces = NO_TRACES,
) -> Labelled:
    """Read a source and predict those of its rows that have a label."""
    ids = model.roles.ids if model.card.recipe.get("id") else []
    name = model.target.name
    as_written = (lot or model.lot_rates.lot, name if model.target.classes else None)
    table = model.read(
        source, options, *as_written, target=name, labels=labels, id_columns=ids, traces=traces
    )
    return predict_table(model, table, lot)


def predict_table(model: FittedModel, table: Table, lot: str | None = None) -> Labelled:
    """The same for a table that the model has read, with its target."""
    truth = model.target.encode(table.frame[table.target], table.conventions)
    known, notes = ~np.isnan(truth), list(table.notes)
    if not known.any():
        raise UserError(f"No row has a {model.target.name!r}. Scoring needs labelled rows.")
    if not known.all():
        rows = f"{counted((~known).sum(), 'row')} with no {model.target.name!r}"
        notes.append(f"Took {rows} as history." if model.history else f"Left out {rows}.")
    frame = table.frame[known]
    truth = truth[known].astype(np.intp) if model.target.classes else truth[known]
    encoded = model.encode(frame)
    predicted = model.predict_encoded(encoded)[0]
    notes += UnusualTally.of(encoded.reasons).notes
    chosen = choose(predicted, model.ensemble.threshold)
    units = np.arange(len(frame))
    if (found := find_lot_column(model, lot, frame)) and frame[found].nunique() > 1:
        units = hash_labels(frame[found], frame)
    return Labelled(
        frame, LabelledPredictions(truth, predicted, chosen, model.target.positive), units, notes
    )


def score_labelled(model: FittedModel, labelled: Labelled) -> Score:
    """Score the predictions, beside the best constant for these same rows."""
    metric, truth = model.card.score.metric, labelled.predictions.truth
    rivals = model.history.baselines(labelled.frame) if model.history else []
    baseline = naive_predictions(model.target, metric, truth, truth, rivals)
    predictions, units = labelled.predictions, labelled.units
    if "time" in model.card.split and len(np.unique(units)) == len(units):
        # Neighbours in time err together.
        rank = np.arange(len(units))
        if model.history:
            reader = model.history.reader
            times = column_times(labelled.frame, reader.time, reader.has_dates, model.conventions)
            rank = np.argsort(np.argsort(times, kind="stable"))
        units = rank * TIME_STRETCHES // len(units)
    return summarise(model.target, metric, predictions, baseline, units, model.costs)


def score_by_segment(model: FittedModel, labelled: Labelled) -> list[SegmentScore]:
    """The same for each segment, the largest first."""
    frame, metric = labelled.frame, model.card.score.metric
    rivals = model.history.baselines(frame) if model.history else []
    labels = frame[list(match_columns(model.roles.segments, frame.columns))]
    return list(score_segments(labels, model.target, metric, labelled.predictions, rivals).values())
