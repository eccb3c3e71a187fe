"""What dead inputs add to the uncertainty of a lot."""

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.models.imputation.dead_inputs import Completions
from lotcast.models.lots.totals import Totals
from lotcast.models.model import FittedModel

_MOST_COMPARED = 8
#: In standard errors. By chance, the settings of some lots look more alike than they are.
_DOUBT = 3


class ImputedParts:
    """Sums, per lot, how far its parts' expected outcomes depend on their imputed values.

    If the unknown values differ from part to part, this averages out over a lot. If the parts
    share one value, it does not. So they count as correlated as the column was in training's lots.
    Where training had no lots, they count at least as alike as the lot's known settings are.
    """

    def __init__(self, model: FittedModel) -> None:
        self._model, self._totals = model, Totals()

    def add(self, lots: Rows, completed: Completions, dead: Array, expected: Array) -> None:
        """Add parts of a batch with `dead` inputs. `expected` is outcomes by parts by draws."""
        inputs, sample = self._model.dead_inputs, self._model.findings.domain.sample
        dead, variance = dead[completed.rows], expected.var(axis=-1)
        # The draws vary less than the column does, and what is left may be the lot's own part.
        narrowing = np.divide(
            np.ma.masked_invalid(sample).var(axis=0, dtype=np.float64).filled(0),
            spreads := completed.features.var(axis=1, dtype=np.float64),
            out=np.ones(dead.shape),
            where=dead & (spreads > 0),
        )
        weights = dead * inputs.shares
        excess = (weights * (inputs.design_effects - 1)).sum(axis=1)
        excess /= (weights / narrowing.clip(min=1)).sum(axis=1)
        numbers = inputs.order[inputs.order < len(self._model.preprocessor.numbers)]
        compared = numbers[:_MOST_COMPARED]
        usual = np.ma.masked_invalid(sample[:, compared].astype(np.float64))
        settings = np.where(dead[:, compared], np.nan, completed.features[:, 0, compared])
        scaled = ((settings - usual.mean(axis=0)) / usual.std(axis=0)).filled(np.nan).T
        terms = {
            "parts": np.ones(len(lots)),
            "variance": variance,
            "deviation": np.sqrt(variance),
            "excess": excess,
            "known": ~np.isnan(scaled),
            "settings": np.nan_to_num(scaled),
            "squared settings": np.nan_to_num(scaled) ** 2,
        }
        self._totals.add(lots, terms)

    def variances(self, shape: tuple[int, ...]) -> Array:
        """Twice outcomes by lots: the sum of the parts' variances, and of their covariances."""
        found, model = np.zeros((2, *shape)), self._model
        if not self._totals.lots:
            return found
        sums, lot_size = self._totals.sums(), model.reference.spacing.rows_per_lot
        parts = sums["parts"].clip(min=1)
        # The design effect of m rows with correlation r is 1 + (m - 1) r.
        correlation = sums["excess"] / parts / np.maximum((lot_size or parts) - 1, 1)
        if lot_size is None:
            correlation = np.maximum(correlation, _alikeness(sums))
        # All parts share the error of the imputation's own mean.
        correlation = (correlation + 1 / len(model.findings.domain.sample)).clip(max=1)
        pairs = (sums["deviation"] ** 2 - sums["variance"]).clip(min=0)
        found[:, :, : len(parts)] = sums["variance"], correlation * pairs
        return found


def _alikeness(sums: dict[str, Array]) -> Array:
    """Per lot: 1 if its parts have equal settings, and 0 if those vary as in training."""
    known = sums["known"].clip(min=1)
    squares = (sums["squared settings"] - sums["settings"] ** 2 / known).sum(axis=0)
    freedom = (known - 1).sum(axis=0).clip(min=1)
    return np.asarray(1 - squares / freedom * (1 + _DOUBT * np.sqrt(2 / freedom)))
