"""Rows that are copies of each other, whatever their ids."""

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.models.roles import Roles
from lotcast.models.row_keys import count_repeats, hash_rows

_LEAST_SHARE = 0.02
_GLANCED_COLUMNS = 8


def copy_groups(frame: pd.DataFrame, roles: Roles) -> Array | None:
    """Per row a code shared by its copies, if rows repeat far more often than by chance."""
    columns = [*roles.features, *roles.late, *filter(None, [roles.time])]
    # A few columns show that most tables have no copies.
    for compared in (columns[-_GLANCED_COLUMNS:], columns):
        keys = hash_rows(frame, compared)
        if (repeats := count_repeats(keys)) < _LEAST_SHARE * len(keys):
            return None
    sample = frame.iloc[:: len(frame) // 10_000 + 1]
    chance = np.prod(
        [(sample[c].value_counts(normalize=True, dropna=False) ** 2).sum() for c in roles.features]
    )
    return pd.factorize(keys)[0] if chance * len(keys) ** 2 / 2 < 0.2 * repeats else None
