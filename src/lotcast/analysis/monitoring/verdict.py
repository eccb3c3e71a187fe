"""Check new rows against a model's reference: every column, and the loss where labels exist."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.analysis.labelled import Labelled, predict_labelled, predict_table
from lotcast.analysis.monitoring.batch import crowding, old_rows
from lotcast.analysis.monitoring.drift import ColumnDrift, compare_column
from lotcast.analysis.monitoring.loss import LossCheck, check_loss
from lotcast.core.errors import UserError, counted, listing
from lotcast.models.model import FittedModel
from lotcast.models.monitoring.reference import Observed, Reference, observe
from lotcast.models.traces import NO_TRACES, Traces
from lotcast.tables import ReadOptions, Source, Table, text_key
from lotcast.training.gate.record import TrainingManifest


@dataclass(frozen=True)
class Verdict:
    """The result of monitoring a table: each column's drift, and the loss."""

    rows: int
    #: Those that drifted first, then by the size of the shift.
    columns: list[ColumnDrift]
    #: None without labels.
    loss: LossCheck | None
    notes: list[str]

    @property
    def drifted_columns(self) -> list[str]:
        """The names of the columns that drifted."""
        return [column.column for column in self.columns if column.drifted]

    @property
    def flagged(self) -> bool:
        """Whether a column drifted or the loss is clearly worse."""
        return bool(self.drifted_columns or (self.loss and self.loss.worse))

    @property
    def reason(self) -> str:
        """The verdict in words."""
        drifted = listing(self.drifted_columns) or f"None of {len(self.columns):,} columns"
        if self.loss is None:
            return f"{drifted} drifted. No new row has a label, so the loss is unknown."
        loss = self.loss
        return (
            f"{drifted} drifted. On {loss.rows:,} labelled rows {loss.metric} is {loss.score:.5g}, "
            f"against {loss.held_out_score:.5g} held out: "
            f"{'clearly worse' if loss.worse else 'not clearly worse'}."
        )


def check_rows(
    model: FittedModel,
    source: Source,
    options: ReadOptions | None = None,
    labels: Source | None = None,
    manifest: TrainingManifest | None = None,
    traces: Traces = NO_TRACES,
) -> Verdict:
    """Check rows for drift and a higher loss, leaving out those in the training `manifest`."""
    reference, target = model.reference, model.target
    optional = {name: kind for late in reference.late for name, kind in late.kinds.items()}
    optional[target.name] = "text" if target.classes else "number"
    table = model.read(
        source, options, target.name if target.classes else None, optional=optional, traces=traces
    )
    frame, conventions, notes = table.frame, table.conventions, list(table.notes)
    is_old, _ = old_rows(model, manifest, frame, conventions)
    if is_old.all():
        notes.append("The model was trained on these rows, so they cannot show its loss.")
    elif is_old.any():
        notes.append(f"Left out {counted(is_old.sum(), 'row')} from the model's training.")
        frame = frame[~is_old]
    table = Table(frame, notes, conventions)

    density = crowding(model, frame, conventions)
    observed = [*observe(model.preprocessor, frame, model.conventions), *_late(reference, table)]
    columns = [
        compare_column(c, frame[c.name], reference, density, c.name in model.roles.late)
        for c in observed
    ]
    columns.sort(key=lambda column: (not column.drifted, -column.shift))

    loss = None
    if labels is None:
        labelled = _labelled(model, table)
    else:
        labelled = predict_labelled(model, source, options, labels, traces=traces)
    if labelled is not None:
        new = np.flatnonzero(~old_rows(model, manifest, labelled.frame, conventions)[0])
        if len(new):
            density = crowding(model, labelled.frame.iloc[new], conventions)
            loss = check_loss(model, reference.loss, labelled.predictions.take(new), density)
    if loss is not None and reference.loss.allowance > 1:
        notes.append(
            "Neighbouring training rows are alike, so random folds may have flattered the held-out "
            f"score, and errors up to {reference.loss.allowance:.1f} times as large pass. "
            "Train with --lot or --time for a sharper check."
        )
    return Verdict(len(frame), columns, loss, notes)


def _late(reference: Reference, table: Table) -> Iterator[Observed]:
    for preprocessor in reference.late:
        (name,) = preprocessor.kinds
        if name in table.frame.columns and table.frame[name].notna().any():
            try:
                yield from observe(preprocessor, table.frame, table.conventions)
            except UserError as error:
                table.notes.append(f"Left out the late column {name!r}. {error}")


def _labelled(model: FittedModel, table: Table) -> Labelled | None:
    target, frame = model.target, table.frame
    if target.name not in frame.columns:
        return None
    cells = frame[target.name]
    if target.classes:
        # A label that the model cannot score must not stop an unattended check.
        known = {text_key(label) for label in target.classes}
        if others := [label for label in cells.dropna().unique() if text_key(label) not in known]:
            table.notes.append(
                f"Rows whose {target.name!r} is {listing(others)} are not scored: "
                "the model has no such class."
            )
            cells = cells.mask(cells.isin(others))
    is_labelled = pd.notna(target.encode(cells, table.conventions))
    if not is_labelled.any():
        return None
    return predict_table(model, Table(frame[is_labelled], [], table.conventions, target.name))
