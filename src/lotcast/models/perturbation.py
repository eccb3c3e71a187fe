"""Ask an ensemble about rows that have some of their values swapped for others."""

from collections.abc import Sequence

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.models.ensemble import Ensemble
from lotcast.models.preprocessing import Preprocessor

#: How many feature values may be in memory at once.
BATCH_VALUES = 4_000_000

#: Which features to replace, and what with: one value each, or one per row.
Swap = tuple[Sequence[int] | Array, Array]


def features_by_column(preprocessor: Preprocessor) -> dict[str, list[int]]:
    """For each input column, the positions of the features made from it."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(preprocessor.sources):
        positions.setdefault(name, []).append(position)
    return positions


def predict_swapped(ensemble: Ensemble, rows: Matrix, swaps: list[Swap]) -> Array:
    """Predict the rows once per swap, into an array of swaps by rows by outputs."""
    step = max(BATCH_VALUES // rows.size, 1)
    parts = []
    for start in range(0, len(swaps), step):
        batch = swaps[start : start + step]
        copies = np.tile(rows, (len(batch), 1, 1))
        for copy, (features, values) in zip(copies, batch, strict=True):
            copy[:, features] = values
        predicted = ensemble.predict(copies.reshape(-1, rows.shape[1]))
        parts.append(predicted.reshape(len(batch), len(rows), -1))
    return np.concatenate(parts)
