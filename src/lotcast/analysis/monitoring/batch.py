"""Where a batch of rows stands to the training table: which rows are new, and how dense."""

import numpy as np
import pandas as pd

from lotcast.analysis.monitoring.rounded_rows import find_training_rows
from lotcast.core.arrays import Array
from lotcast.models.column_lists import named_column
from lotcast.models.model import FittedModel
from lotcast.models.monitoring.reference import Spacing
from lotcast.models.row_keys import fingerprints, hash_labels
from lotcast.tables import ReadOptions, to_numbers
from lotcast.training.gate.record import TrainingManifest
from lotcast.training.ingestion.problem import read_times

#: Fewer matches than this share of the smaller table are coincidences.
_OVERLAP = 0.05
_NEARLY_ALL = 0.8


def _filled(frame: pd.DataFrame, role: str | None) -> pd.Series | None:
    cells = named_column(frame, role)
    return cells if cells is not None and cells.notna().any() else None


def _times(model: FittedModel, frame: pd.DataFrame, conventions: ReadOptions) -> Array | None:
    if (cells := _filled(frame, model.roles.time)) is None:
        return None
    if not model.reference.is_dated:
        cells = pd.Series(to_numbers(cells, conventions), name=cells.name)
    return read_times(cells, conventions)


def crowding(model: FittedModel, frame: pd.DataFrame, conventions: ReadOptions) -> float:
    """How many of these rows cover as much of the process as one training row."""
    lots = _filled(frame, model.roles.lot)
    keys = None if lots is None else hash_labels(lots.dropna())
    return Spacing.of(keys, _times(model, frame, conventions)).crowding(model.reference.spacing)


def old_rows(
    model: FittedModel,
    manifest: TrainingManifest | None,
    frame: pd.DataFrame,
    conventions: ReadOptions,
) -> tuple[Array, int]:
    """Per row, whether training had it, and about how many more it had that cannot be told.

    A growing folder still holds such rows, which flatter a score and hide drift.
    """
    seen, untold = np.zeros(len(frame), bool), 0
    if not (model.reference.is_distinct and len(frame)):
        return seen, 0
    least = _OVERLAP * min(len(frame), model.card.rows)
    if manifest is not None and set(manifest.key_columns) <= set(frame.columns):
        seen = manifest.saw(fingerprints(frame, manifest.key_columns))
    if model.keeps_rows:
        sample, kinds = model.findings.domain.sample, model.preprocessor.cardinalities
        alike, untold = find_training_rows(model.features(frame), sample, kinds, model.card.rows)
        # Fingerprints are exact, unless rounding has hidden rows from them.
        if seen.sum() >= _NEARLY_ALL * (alike.sum() + untold):
            untold = 0
        else:
            seen |= alike
    if seen.sum() + untold < least:
        return np.zeros(len(frame), bool), 0
    horizon = manifest.horizon if manifest else None
    if horizon is not None and (times := _times(model, frame, conventions)) is not None:
        # Training left out rows of its period that had no label or lay outside its window.
        return seen | (times < horizon), 0
    return seen, untold
