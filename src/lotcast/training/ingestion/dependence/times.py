"""Which of a table's dates and clocks is its time: the one that errors follow."""

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.models.roles import Roles
from lotcast.training.ingestion.dependence.orders import following, places
from lotcast.training.ingestion.dependence.quick_model import QuickModel
from lotcast.training.ingestion.dependence.sample import Sample
from lotcast.training.ingestion.roles import is_own_time, time_candidates

_MOST_TRIED = 4
#: Errors must follow another column this much more closely for it to replace the guess.
_CLOSER = 0.1


def settle_time(
    frame: pd.DataFrame, truth: Array, has_classes: bool, roles: Roles
) -> tuple[str | None, bool]:
    """The time column, and whether it is in doubt: nothing but its type speaks for it."""
    guess = roles.time
    others = time_candidates(frame, [name for name in roles.features if name not in roles.kept])
    names = [*filter(None, [guess]), *others][:_MOST_TRIED]
    inputs = [name for name in roles.features if name not in names]
    is_doubtful = guess is not None and not is_own_time(frame[guess])
    if not inputs or not (others or is_doubtful):
        return guess, False
    sample = Sample.of(frame, inputs, truth, has_classes)
    errors = QuickModel(sample, []).errors(np.arange(len(sample)))
    # Ties fall at random, or else any coarse date would get the credit for the file's order.
    mixed = np.random.default_rng(0).permutation(len(sample))
    shares: dict[str | None, float] = {None: 0.0}
    for name in names:
        place = places(frame[name].iloc[sample.rows[mixed]])[np.argsort(mixed)]
        shares[name] = following(sample, errors, place)[0]
    closest = max(shares, key=shares.__getitem__)
    if shares[closest] > shares[guess] + _CLOSER:
        return closest, False
    return guess, is_doubtful and not shares[guess]
