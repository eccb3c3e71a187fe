"""Check new rows against a model's reference: every column, and the loss where labels exist."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from lotcast.errors import UserError, listing
from lotcast.model import Model
from lotcast.monitoring.drift import ColumnDrift, compare_column
from lotcast.monitoring.loss import LossCheck, check_loss
from lotcast.monitoring.reference import Observed, Reference, Spacing, observe
from lotcast.row_keys import hash_labels
from lotcast.scoring import Labelled, predict_labelled
from lotcast.tables import (
    ReadOptions,
    Source,
    Table,
    match_column,
    match_columns,
    text_key,
    to_numbers,
)
from lotcast.training.problem import read_times


@dataclass(frozen=True)
class Verdict:
    rows: int
    #: Those that drifted first, then by the size of the shift.
    columns: list[ColumnDrift]
    #: None without labels.
    loss: LossCheck | None
    notes: list[str]

    @property
    def drifted_columns(self) -> list[str]:
        return [column.column for column in self.columns if column.drifted]

    @property
    def flagged(self) -> bool:
        return bool(self.drifted_columns or (self.loss and self.loss.worse))

    @property
    def reason(self) -> str:
        drifted = listing(self.drifted_columns) or f"None of {len(self.columns):,} columns"
        if self.loss is None:
            return f"{drifted} drifted. No row has a label, so the loss is unknown."
        loss = self.loss
        return (
            f"{drifted} drifted. On {loss.rows:,} labelled rows {loss.metric} is {loss.score:.5g}, "
            f"against {loss.held_out_score:.5g} held out: "
            f"{'clearly worse' if loss.worse else 'not clearly worse'}."
        )


def check_rows(
    model: Model, source: Source, options: ReadOptions | None = None, labels: Source | None = None
) -> Verdict:
    reference = model.reference
    table = model.read(source, options, model.target.name if model.target.classes else None)
    known_as = [model.target.name, *model.roles.late, *filter(None, [model.roles.time])]
    frame = table.frame.rename(columns=match_columns(known_as, table.frame.columns))
    table = Table(frame, list(table.notes), table.conventions)

    crowding = _crowding(model, reference, frame, table.conventions)
    observed = [*observe(model.preprocessor, frame, model.conventions), *_late(reference, table)]
    columns = [
        compare_column(c, frame[c.name], reference, crowding, c.name in model.roles.late)
        for c in observed
    ]
    columns.sort(key=lambda column: (not column.drifted, -column.shift))

    loss = None
    if labels is None:
        labelled = _labelled(model, table)
    else:
        labelled = predict_labelled(model, source, options, labels)
    if labelled is not None:
        crowding = _crowding(model, reference, labelled.frame, table.conventions)
        loss = check_loss(model, reference.loss, labelled.predictions, crowding)
    return Verdict(len(frame), columns, loss, table.notes)


def _crowding(
    model: Model, reference: Reference, frame: pd.DataFrame, conventions: ReadOptions
) -> float:
    def filled(role: str | None) -> pd.Series | None:
        found = role and match_column(role, frame.columns)
        return frame[found].dropna() if found and frame[found].notna().any() else None

    lots, times = filled(model.roles.lot), filled(model.roles.time)
    if times is not None and not reference.is_dated:
        times = pd.Series(to_numbers(times, conventions), name=times.name)
    spacing = Spacing.of(
        None if lots is None else hash_labels(lots),
        None if times is None else read_times(times, conventions),
    )
    return spacing.crowding(reference.spacing)


def _late(reference: Reference, table: Table) -> Iterator[Observed]:
    for preprocessor in reference.late:
        (name,) = preprocessor.kinds
        if name in table.frame.columns and table.frame[name].notna().any():
            try:
                yield from observe(preprocessor, table.frame, table.conventions)
            except UserError as error:
                table.notes.append(f"Left out the late column {name!r}. {error}")


def _labelled(model: Model, table: Table) -> Labelled | None:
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
    return predict_labelled(model, frame[is_labelled], table.conventions)
