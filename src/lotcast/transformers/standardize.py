"""Features for smooth learners: no missing values, no skew, no far outliers, and unit spread."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer
from lotcast.transformers._target_encoding import TargetEncoding, encode
from lotcast.transformers.encode import FEW_LEVELS

_SKEWED = 1.5
_SOFT_LIMIT = 5.0


@stored("standardized")
@dataclass(frozen=True)
class Standardized:
    """Soft-clipped z-scores of the numbers, then indicators of levels and missing values."""

    many_levels: TargetEncoding | None
    numbers: Array
    #: Per number: where its scale turns from linear to logarithmic, or 0 to stay linear.
    knees: Array
    centres: Array
    spreads: Array
    #: Indicators: a feature and the code it is compared with. NaN marks a missing value.
    flag_columns: Array
    flag_codes: Array

    def transform(self, features: Matrix) -> Matrix:
        if self.many_levels is not None:
            features = self.many_levels.transform(features)
        return self.scale(features)

    def scale(self, features: Matrix) -> Matrix:
        values = (unskew(features[:, self.numbers], self.knees) - self.centres) / self.spreads
        values[np.isnan(values)] = 0
        values /= np.hypot(1, values / _SOFT_LIMIT)
        codes = features[:, self.flag_columns]
        flags = (codes == self.flag_codes) | (np.isnan(codes) & np.isnan(self.flag_codes))
        return np.hstack([values, flags], dtype=np.float32)


def unskew(features: Matrix, knees: Array) -> Array:
    """Apply `arcsinh(value / knee)` to each feature whose knee is not 0."""
    values = features.astype(np.float64)
    bent = np.flatnonzero(knees)
    values[:, bent] = np.arcsinh(values[:, bent] / knees[bent])
    return values


def moments(values: Array) -> tuple[Array, Array, Array]:
    """Mean, standard deviation and skewness per column, without the missing values."""
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=0), 1)
    mean = np.nansum(values, axis=0) / count
    centred = np.where(known, values - mean, 0)
    deviation = np.sqrt(np.square(centred).sum(axis=0) / count)
    deviation[deviation == 0] = 1
    centred /= deviation
    return mean, deviation, (centred * centred * centred).sum(axis=0) / count


def find_knees(features: Matrix) -> Array:
    """A logarithm-like scale for the skewed columns that it makes less skewed."""
    skew = np.abs(moments(features.astype(np.float64))[2])
    knees = np.zeros(features.shape[1])
    for column in np.flatnonzero(skew > _SKEWED):
        sizes = np.abs(features[:, column])
        knees[column] = np.quantile(sizes[sizes > 0], 0.05, method="lower")
    return np.where(np.abs(moments(unskew(features, knees))[2]) < skew, knees, 0)


def fit(train: Dataset) -> tuple[Transformer, Dataset]:
    """Learn the numbers' scales, and target-encode the categories that have many levels."""
    is_many = train.cardinalities > FEW_LEVELS
    many_levels = None
    if is_many.any():
        many = np.flatnonzero(is_many)
        many_levels, train = encode(train, many[:, None], np.flatnonzero(~is_many), is_many[many])
    sample = train.sample(20_000).features
    numbers = np.flatnonzero(train.cardinalities == 0)
    knees = find_knees(sample[:, numbers])
    centres, spreads, _ = moments(unskew(sample[:, numbers], knees))

    flags = [
        (column, float(code))
        for column in np.flatnonzero(train.cardinalities)
        for code in range(int(train.cardinalities[column] == 2), train.cardinalities[column])
    ]
    flags += [(column, np.nan) for column in np.flatnonzero(np.isnan(sample).mean(axis=0) > 0.02)]
    columns = np.array([column for column, _ in flags], np.intp)
    codes = np.array([code for _, code in flags], np.float32)
    transformer = Standardized(many_levels, numbers, knees, centres, spreads, columns, codes)
    return transformer, train.with_features(transformer.scale(train.features))
