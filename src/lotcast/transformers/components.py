"""Replace the features by their main principal components, as suits spectra and twin sensors."""

import numpy as np

from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._projection import Projection, plain_scores

_MOST = 20
_SAMPLE_ROWS = 2_000
#: A direction with less of the first one's spread holds only rounding errors.
_FAINTEST = 1e-5


def fit(train: Dataset) -> tuple[Transformer, Dataset]:
    """Find the principal components of a sample, by randomised SVD."""
    from sklearn.utils.extmath import randomized_svd

    inputs, scaled = plain_scores(train)
    sample = scaled.sample(_SAMPLE_ROWS).features.astype(np.float64)
    _, spreads, axes = randomized_svd(sample, min(_MOST, *sample.shape), random_state=0)
    weights = axes[spreads >= _FAINTEST * spreads[0]].T
    return Projection(inputs, weights, adds=False), train.with_features(scaled.features @ weights)
