"""Find the empty inputs that a model has not learnt to do without, and predict around them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Matrix, Predictions, Rows
from lotcast.models.ensemble import Ensemble
from lotcast.models.findings import Findings
from lotcast.models.imputation.conditionals import DRAWS
from lotcast.models.imputation.imputer import Imputer
from lotcast.models.intervals import Noise
from lotcast.models.monitoring.reference import ColumnReference, Reference
from lotcast.models.preprocessing import Preprocessor
from lotcast.tables import text_key

#: Training shows what an empty cell means from this many of them, or from this share.
_ENOUGH_EMPTY, _ENOUGH_SHARE = 100, 0.05
#: Fewer can show that it means something, if they differ by this many standard errors.
_FEWEST_EMPTY, _CLEAR = 10, 4
#: Of a larger table, the intervals are fitted on no more rows than this.
_MOST_COUNTED_ROWS = 20_000
_BLOCK_VALUES, _MOST_BLOCK_ROWS = 4_000_000, 1_000
_HALVINGS = 16


@dataclass(frozen=True)
class Completions:
    """Some rows with dead inputs, each filled in `DRAWS` equally likely ways."""

    #: Their positions in the batch.
    rows: Rows
    #: Rows by draws by features, and rows by draws by outputs.
    features: Matrix
    predicted: Array

    @property
    def flat(self) -> tuple[Matrix, Predictions]:
        """The features and predictions, with each draw as a row."""
        count = len(self.rows) * DRAWS
        return self.features.reshape(count, -1), self.predicted.reshape(count, -1)

    def interval_columns(self, noise: Noise) -> dict[str, Array]:
        """`Noise.columns` for the mixture of each row's draws."""
        from scipy.special import ndtr

        features, predicted = self.flat
        scale = noise.scale.of(features, predicted[:, 0])
        each = {
            name: values.reshape(-1, DRAWS)
            for name, values in noise.columns(features, predicted[:, 0]).items()
        }
        columns = {name: values.mean(axis=1) for name, values in each.items()}
        for name, limit in (("lower", noise.low), ("upper", noise.high)):
            wanted = ndtr(np.interp(limit, noise.draws, noise.deviates))
            low, high = each[name].min(axis=1), each[name].max(axis=1)
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                chances = ndtr(noise.deviate(0, predicted[:, 0] - middle.repeat(DRAWS), scale))
                is_past = chances.reshape(-1, DRAWS).mean(axis=1) > wanted
                low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
            columns[name] = low if name == "lower" else high
        return columns


@dataclass(frozen=True)
class DeadInputs:
    """An input is dead in a row if it is empty there, and never or hardly ever was in training.

    A learner would read it as zero or as its mean. Instead the ensemble predicts the row for many
    likely values, so the result is their mean and the interval includes their spread.
    """

    preprocessor: Preprocessor
    ensemble: Ensemble
    findings: Findings
    reference: Reference
    noise: Noise | None
    training_rows: int
    _informative: dict[int, bool] = field(default_factory=dict)

    @property
    def _columns(self) -> list[ColumnReference | None]:
        """Per feature, its column in training. Earlier results have none."""
        return [self.reference.columns.get(name) for name in self.preprocessor.sources]

    @cached_property
    def _required(self) -> Array:
        """Per feature, whether training hardly ever lacked it."""
        least = min(_ENOUGH_EMPTY / min(self.training_rows, _MOST_COUNTED_ROWS), _ENOUGH_SHARE)
        shares = [column.missing if column else 1 for column in self._columns]
        has_values = ~np.isnan(self.findings.domain.sample).all(axis=0)
        return np.asarray((np.array(shares) < least) & has_values)

    @cached_property
    def design_effects(self) -> Array:
        """Per feature, how many consecutive rows tell as much as one independent row."""
        return np.array([column.dependence.rows if column else 1 for column in self._columns])

    @cached_property
    def shares(self) -> Array:
        """Per feature, its driver's share of what the model knows. None is quite zero."""
        shares = {name: driver.share for driver in self.findings.drivers for name in driver.columns}
        return np.array([shares.get(name, 0) + 1e-4 for name in self.preprocessor.sources])

    @cached_property
    def order(self) -> Array:
        """All features, with those of the strongest drivers first."""
        return np.argsort(-self.shares, kind="stable")

    @cached_property
    def _imputer(self) -> Imputer:
        # What a forecast derived from a reading would tell the reading, but not once it is gone.
        is_input = [column is not None for column in self._columns]
        sample = np.where(is_input, self.findings.domain.sample, np.float32(np.nan))
        # A random sample holds fewer rows from each lot or stretch of time.
        effects = 1 + (self.design_effects - 1) * min(len(sample) / self.training_rows, 1)
        return Imputer(sample, self.preprocessor.cardinalities, self.order, effects)

    def find(self, frame: pd.DataFrame, features: Matrix) -> Array:
        """Rows by features: whether it is dead. So is a new category, unless those are everyday."""
        dead = np.isnan(features)
        if not dead.any():
            return dead
        dead &= self._required
        categories, closed = self.preprocessor.cardinalities, self.findings.domain.closed
        for feature in np.flatnonzero(dead.any(axis=0)).tolist():
            if feature not in self._informative:
                self._informative[feature] = self._is_informative(feature)
            if self._informative[feature]:
                dead[:, feature] = False
            elif categories[feature] and feature not in closed:
                dead[:, feature] &= is_blank(frame[self.preprocessor.sources[feature]])
        return dead

    def _is_informative(self, feature: int) -> bool:
        """Whether the ensemble learnt that rows without it turn out unlike any imputed value."""
        sample = self.findings.domain.sample
        rows = sample[np.isnan(sample[:, feature])]
        if len(rows) < _FEWEST_EMPTY:
            return False
        dead = np.tile(np.arange(rows.shape[1]) == feature, (len(rows), 1))
        drawn = np.concatenate([part.predicted for part in self.complete(rows, dead)])
        learnt, imputed = self.ensemble.predict(rows), drawn.mean(axis=1)
        if self.noise is None:
            variances = imputed * (1 - imputed) + 1 / len(rows)
        else:
            noise = self.noise.deviation * self.noise.scale.of(rows, imputed[:, 0])
            variances = drawn.var(axis=1) + noise[:, None] ** 2
        return bool(((learnt - imputed).sum(axis=0) ** 2 > _CLEAR**2 * variances.sum(axis=0)).any())

    def complete(self, features: Matrix, dead: Array) -> Iterator[Completions]:
        """Fill in and predict the rows that have dead inputs, a block at a time."""
        if not dead.any():
            return
        rows, width = np.flatnonzero(dead.any(axis=1)), features.shape[1]
        step = int(np.clip(_BLOCK_VALUES // (DRAWS * width), 1, _MOST_BLOCK_ROWS))
        for block in np.split(rows, range(step, len(rows), step)):
            drawn = self._imputer.draw(features[block], dead[block])
            predicted = self.ensemble.predict(drawn.reshape(-1, width))
            yield Completions(block, drawn, predicted.reshape(len(block), DRAWS, -1))


def is_blank(cells: pd.Series) -> Array:
    """Per cell of a category column, whether it holds nothing."""
    codes, distinct = pd.factorize(cells)
    return np.array([*(text_key(value) is None for value in distinct), True])[codes]
