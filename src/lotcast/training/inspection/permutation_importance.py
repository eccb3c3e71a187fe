"""How much worse held-out predictions get when a group of columns is shuffled."""

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.core.dataset import Dataset
from lotcast.metrics.losses import row_losses
from lotcast.models.perturbation import BATCH_VALUES, Swap, predict_swapped
from lotcast.training.evaluation import Evaluation

_FEWEST_ROWS, _MOST_ROWS = 40, 3_000


def added_losses(
    data: Dataset, evaluation: Evaluation, groups: list[list[int]], predictions: int, among: Rows
) -> tuple[Array, Array, Array]:
    """Per group of features: the added loss, its standard error, and how far predictions move.

    `among` are the positions of the held-out rows to use.
    """
    random, held_out = np.random.default_rng(0), evaluation.inspected
    most = min(_MOST_ROWS, BATCH_VALUES // data.width)
    count = max(min(predictions // len(groups), most), _FEWEST_ROWS)
    inspected = among[among < len(held_out.keys)]
    picked, weights = _pick(held_out.predictions.truth[inspected], data.classes, count, random)
    picked = inspected[picked]
    sizes = [len(split.test) for split, _ in evaluation.ensembles]
    owners = np.repeat(np.arange(len(sizes)), sizes)[picked]

    added, moved = np.empty((2, len(groups), len(picked)))
    for owner in np.unique(owners):
        own = held_out.predictions.take(picked[owners == owner])
        rows = data.features[evaluation.rows[picked[owners == owner]]]
        donors = data.features[random.choice(evaluation.rows[among], len(rows))]
        swaps: list[Swap] = [(group, donors[:, group]) for group in groups]
        shuffled = predict_swapped(evaluation.ensembles[owner][1], rows, swaps)
        losses = np.array([row_losses(own.truth, predicted) for predicted in shuffled])
        added[:, owners == owner] = losses - row_losses(own.truth, own.predicted)
        moved[:, owners == owner] = np.abs(shuffled - own.predicted).max(axis=2)

    means = added @ weights
    # Rows of one lot err together, and so do repeats of one row.
    _, units = np.unique(held_out.units[picked], return_inverse=True)
    parts = np.array([np.bincount(units, line) for line in (added - means[:, None]) * weights])
    return means, np.linalg.norm(parts, axis=1), moved @ weights


def _pick(
    truth: Array, classes: int, count: int, random: np.random.Generator
) -> tuple[Rows, Array]:
    """Rows, repeated if they are few, and their weights. Rare classes get more than their share."""
    strata = truth if classes else np.zeros(len(truth), np.intp)
    sizes = np.bincount(strata)
    quotas = np.ceil(count * np.sqrt(sizes) / np.sqrt(sizes).sum()).astype(int)
    picked = np.concatenate(
        [
            np.resize(random.permutation(np.flatnonzero(strata == stratum)), quotas[stratum])
            for stratum in np.flatnonzero(sizes)
        ]
    )
    return picked, sizes[strata[picked]] / quotas[strata[picked]] / len(truth)
