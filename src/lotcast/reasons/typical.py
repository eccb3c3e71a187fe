"""A few training rows that stand for all."""

from typing import TYPE_CHECKING

import numpy as np

from lotcast.arrays import Matrix
from lotcast.reasons.territory import standardised

if TYPE_CHECKING:
    from lotcast.model import Model

_CANDIDATES = 500
_MOST_CATEGORIES = 8


def typical_rows(model: "Model", count: int) -> Matrix:
    """Chosen greedily, so that their mean prediction and their drivers match those of all rows."""
    rows = model.findings.territory.sample[:_CANDIDATES]
    scores = model.ensemble.predict(rows)
    traits = [3 * standardised(scores) / np.sqrt(scores.shape[1])]
    for driver in model.findings.drivers:
        lead = model.preprocessor.sources.index(driver.columns[0])
        if levels := model.preprocessor.cardinalities[lead]:
            trait = standardised(rows[:, [lead]] == np.arange(min(levels, _MOST_CATEGORIES)))
        else:
            scaled = standardised(rows[:, [lead]])
            trait = np.hstack([scaled, standardised(scaled**2)])
        traits.append(trait * np.sqrt(driver.share + 0.02))
    described = np.hstack(traits)
    picked: list[int] = []
    for _ in range(min(count, len(rows))):
        imbalance = np.square(described + described[picked].sum(axis=0)).sum(axis=1)
        imbalance[picked] = np.inf
        picked.append(int(imbalance.argmin()))
    return rows[picked]
