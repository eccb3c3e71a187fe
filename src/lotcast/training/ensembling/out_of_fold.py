"""The validation rows on which an ensemble is chosen, and the trials' predictions for them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lotcast.core.arrays import Array, Predictions, Rows
from lotcast.metrics.losses import row_losses
from lotcast.models.ensemble import Combiner
from lotcast.training.tuning.blending import Blender
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.trials import Trial

_PARTS = 4


@dataclass(frozen=True)
class OutOfFold:
    """All of a search's validation rows, or those that `is_kept` marks."""

    plan: SearchPlan
    is_kept: Array | slice = field(default_factory=lambda: slice(None))
    #: For all validation rows, what their errors are divided by, if they differ in size.
    error_sizes: Array | None = None

    def divide(self, rows: Rows) -> tuple["OutOfFold", "OutOfFold"]:
        """All validation rows but these rows of the table, and these."""
        is_among = np.isin(self.rows, rows)
        return replace(self, is_kept=~is_among), replace(self, is_kept=is_among)

    @cached_property
    def rows(self) -> Rows:
        """Where they are in the table."""
        return np.concatenate([fold.test for fold in self.plan.folds])[self.is_kept]

    @cached_property
    def truth(self) -> Array:
        """Their target."""
        return self.plan.prepared.data.target[self.rows]

    @cached_property
    def sizes(self) -> Array:
        """What their errors are divided by."""
        if self.error_sizes is None:
            return np.ones(len(self.rows))
        return self.error_sizes[self.is_kept]

    @cached_property
    def parts(self) -> Rows:
        """Per row, one of a few parts. Lots and stretches of time stay whole."""
        _, unit = np.unique(self.plan.prepared.plan.units(self.rows), return_inverse=True)
        return np.asarray(np.random.default_rng(0).permutation(unit.max() + 1)[unit] % _PARTS)

    def predictions(self, trials: list[Trial]) -> Array:
        """Trials by rows by outputs."""
        return np.array([np.asarray(trial.predicted)[self.is_kept] for trial in trials])

    def loss(self, predicted: Predictions) -> float:
        """The mean row loss that the choice minimises."""
        losses = row_losses(self.truth, predicted, self.plan.absolute)
        return float(np.mean(losses / self.sizes ** (1 if self.plan.absolute else 2)))

    def blender(self, trials: list[Trial], at: Rows | slice = slice(None)) -> Blender:
        """A blender of these trials, on the rows at these positions."""
        each = (np.asarray(trial.predicted)[self.is_kept][at] for trial in trials)
        return Blender.of(self.truth[at], each, self.plan.absolute, self.sizes[at])

    def others(self, part: int) -> Rows:
        """The positions outside a part, or all if there is only one."""
        others = np.flatnonzero(self.parts != part)
        return others if len(others) else np.arange(len(self.parts))

    def cross_predict(self, fit: Callable[[Rows], Combiner], members: Array) -> Predictions:
        """Combine each part of the rows with a combiner fitted on the other parts."""
        combined = np.empty(members.shape[1:])
        for part in np.unique(self.parts):
            own = self.parts == part
            combined[own] = fit(self.others(part)).combine(members[:, own])
        return combined
