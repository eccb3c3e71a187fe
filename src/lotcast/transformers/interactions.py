"""Add the ratios, products, sums and differences of strong features that trees find useful."""

import itertools
from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer
from lotcast.transformers._importance import split_gains

_STRONGEST = 10
_MOST_ADDED = 30
_SAMPLE_ROWS = 5_000
_RATIO, _PRODUCT, _SUM = range(3)


@stored("interactions")
@dataclass(frozen=True)
class Interactions:
    """Per new feature: `first` with `factor` times `second`, combined as `kinds` says."""

    first: Array
    second: Array
    factor: Array
    kinds: Array

    def added(self, features: Matrix) -> Matrix:
        first, second = features[:, self.first], features[:, self.second] * self.factor
        with np.errstate(all="ignore"):
            values = np.choose(self.kinds, [first / second, first * second, first + second])
        return np.asarray(values.clip(-1e30, 1e30), np.float32)

    def transform(self, features: Matrix) -> Matrix:
        return np.hstack([features, self.added(features)])

    def take(self, which: Array) -> "Interactions":
        return Interactions(*(a[which] for a in (self.first, self.second, self.factor, self.kinds)))


def _candidates(sample: Dataset, columns: Array) -> Interactions:
    spread = {c: float(np.nanstd(sample.features[:, c], dtype=np.float64)) for c in columns}
    entries = []
    for first, second in itertools.combinations(columns, 2):
        ratio = spread[first] / spread[second]
        # Similar spreads suggest one unit, in which the plain difference means something.
        scale = 1.0 if 0.5 < ratio < 2 else ratio
        forms = ((1.0, _RATIO), (1.0, _PRODUCT), (scale, _SUM), (-scale, _SUM))
        entries += [(first, second, factor, kind) for factor, kind in forms]
    first, second, factor, kinds = map(np.array, zip(*entries, strict=True))
    return Interactions(first, second, factor.astype(np.float32), kinds)


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Keep the combinations that gain most in a small boosted model."""
    sample = train.sample(_SAMPLE_ROWS)
    gains = split_gains(sample, 60, feature_fraction=0.5)
    ranked = [c for c in np.argsort(-gains) if gains[c] > 0 and not train.cardinalities[c]]
    varied = (c for c in ranked if len(np.unique(sample.features[:, c])) > 4)
    strongest = np.array(list(itertools.islice(varied, _STRONGEST)))
    if len(strongest) < 2:
        return None, train
    candidates = _candidates(sample, strongest)
    plain = np.argsort(-gains)[: 3 * _STRONGEST]
    trial = sample.with_features(
        np.hstack([sample.features[:, plain], candidates.added(sample.features)]),
        train.cardinalities[plain],
    )
    gains = split_gains(trial, 100, feature_fraction=0.25)[len(plain) :]
    transformer = candidates.take(np.argsort(-gains)[: min(_MOST_ADDED, 3 * len(strongest))])
    return transformer, train.with_features(
        transformer.transform(train.features), train.cardinalities
    )
