"""Find the columns that an ensemble reacts to, and join each with those that move with it."""

import math

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.models.applicability_domain import standardised
from lotcast.models.ensemble import Ensemble
from lotcast.models.perturbation import features_by_column, predict_swapped
from lotcast.models.preprocessing import Preprocessor

MOST_GROUPS = 24
_CORRELATED = 0.85
_BLOCKS = 2 * MOST_GROUPS
_PARTS_PER_BLOCK = 4
_FEWEST_ROWS, _MOST_ROWS = 8, 200


def group_columns(
    ensemble: Ensemble, preprocessor: Preprocessor, rows: Matrix, predictions: int
) -> list[list[str]]:
    """Groups of column names, for about so many `predictions`. `rows` come in random order."""
    # Clipped, or else one shared spike would make two sensors alike.
    scaled = standardised(standardised(rows).clip(-3, 3)).astype(np.float32)
    position = {column.name: index for index, column in enumerate(preprocessor.numbers)}
    names, numbers = list(position), scaled[:, : len(position)]
    groups: list[list[str]] = []
    taken: set[str] = set()
    for lead in _shortlist(ensemble, preprocessor, rows, scaled, predictions):
        if lead in taken or len(groups) == MOST_GROUPS:
            continue
        group = [lead]
        if lead in position:
            alike = np.abs(numbers[:, position[lead]] @ numbers) / len(rows)
            nearest = np.argsort(-alike)[: np.count_nonzero(alike >= _CORRELATED)]
            group += [names[i] for i in nearest if names[i] not in taken and names[i] != lead]
        groups.append(group)
        taken.update(group)
    return groups


def _shortlist(
    ensemble: Ensemble, preprocessor: Preprocessor, rows: Matrix, scaled: Array, predictions: int
) -> list[str]:
    """Columns by how much shuffling them moves the predictions.

    A wide table is shuffled in blocks of columns, and only the liveliest blocks are split further.
    """
    features = features_by_column(preprocessor)
    rounds = 1 + max(math.ceil(math.log(len(features) / _BLOCKS, _PARTS_PER_BLOCK)), 0)
    count = predictions // (rounds * min(len(features), _BLOCKS))
    probe = rows[: int(np.clip(count, _FEWEST_ROWS, _MOST_ROWS))]
    donors = rows[::-1][: len(probe)]
    predicted = ensemble.predict(rows[:_MOST_ROWS])
    # Likely columns share blocks, so that few blocks hold nearly all that matters.
    promise = np.abs(standardised(predicted).T @ scaled[: len(predicted)]).max(axis=0)
    ordered = sorted(features, key=lambda name: -promise[features[name]].max())
    blocks = _split(ordered, _BLOCKS)
    while True:
        swapped = [[f for name in block for f in features[name]] for block in blocks]
        moved = predict_swapped(ensemble, probe, [(f, donors[:, f]) for f in swapped])
        change = np.abs(moved - predicted[: len(probe)]).mean(axis=(1, 2))
        blocks = [blocks[index] for index in np.argsort(-change, kind="stable")]
        if all(len(block) == 1 for block in blocks):
            return [name for (name,) in blocks]
        parts = [part for block in blocks for part in _split(block, _PARTS_PER_BLOCK)]
        blocks = parts[:_BLOCKS]


def _split(names: list[str], parts: int) -> list[list[str]]:
    size = math.ceil(len(names) / parts)
    return [names[start : start + size] for start in range(0, len(names), size)]
