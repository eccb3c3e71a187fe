"""Where a batch of rows stands to the training table: which rows are new, and how dense."""

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.models.model import FittedModel
from lotcast.models.monitoring.reference import Spacing
from lotcast.tables import ReadOptions, to_numbers
from lotcast.tables.column_lists import named_column
from lotcast.tables.row_keys import fingerprints, hash_labels
from lotcast.training.gate.record import TrainingManifest
from lotcast.training.ingestion.problem import read_times

#: Fewer matches than this share of the smaller table are coincidences.
_OVERLAP = 0.05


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
) -> Array:
    """Per row, whether training had it. A growing folder still holds those, which hides drift."""
    none = np.zeros(len(frame), bool)
    if manifest is None or not model.reference.is_distinct:
        return none
    if not set(manifest.key_columns) <= set(frame.columns):
        return none
    seen = manifest.saw(fingerprints(frame, manifest.key_columns))
    if seen.sum() < _OVERLAP * min(len(frame), len(manifest.rows)):
        return none
    if manifest.horizon is not None and (times := _times(model, frame, conventions)) is not None:
        # Training left out rows of its period that had no label or lay outside its window.
        seen |= times < manifest.horizon
    return seen
