"""A few training rows that stand for all."""

import numpy as np

from lotcast.core.arrays import Matrix
from lotcast.models.applicability_domain import standardised
from lotcast.models.model import FittedModel

_CANDIDATES = 500
_PASSES = 2
_MOST_CATEGORIES = 8


def typical_rows(model: FittedModel, count: int) -> Matrix:
    """Choose `count` training rows whose means and spreads are close to those of all rows."""
    rows = model.findings.domain.sample[:_CANDIDATES]
    predicted = model.ensemble.predict(rows)
    centred = standardised(predicted) / np.sqrt(predicted.shape[1])
    traits = [3 * centred, standardised(centred**2) / np.sqrt(predicted.shape[1])]
    for driver in model.findings.drivers:
        lead = model.preprocessor.sources.index(driver.columns[0])
        if levels := model.preprocessor.cardinalities[lead]:
            trait = standardised(rows[:, [lead]] == np.arange(min(levels, _MOST_CATEGORIES)))
        else:
            scaled = standardised(rows[:, [lead]])
            trait = np.hstack([scaled, standardised(scaled**2)])
        traits.append(trait * np.sqrt(driver.share + 0.02))
    described = np.hstack(traits)
    picked = np.arange(min(count, len(rows)))
    for slot in [*range(len(picked))] * _PASSES:
        others = np.delete(picked, slot)
        imbalance = np.square(described + described[others].sum(axis=0)).sum(axis=1)
        imbalance[others] = np.inf
        picked[slot] = imbalance.argmin()
    return rows[picked]
