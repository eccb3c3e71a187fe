"""Add what a ridge regression predicts. A learner that takes it is a second level above that."""

import numpy as np

from lotcast.core.dataset import Dataset
from lotcast.learners.linear import best_penalty
from lotcast.transformers import Transformer
from lotcast.transformers._projection import Projection, plain_scores
from lotcast.transformers._target_encoding import encoded_outputs

_PARTS = 10


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Cross-fit a ridge regression on the z-scores."""
    part = train.random_parts(_PARTS)
    if not part.any():
        return None, train
    inputs, scaled = plain_scores(train)
    scores, outputs = scaled.features.astype(np.float64), encoded_outputs(train)
    gram = scores.T @ scores + best_penalty(scores, outputs) * np.eye(scaled.width)
    moments, crossed = scores.T @ outputs, np.empty(outputs.shape)
    for number in np.unique(part):
        own, wanted = scores[part == number], outputs[part == number]
        weights = np.linalg.solve(gram - own.T @ own, moments - own.T @ wanted)
        crossed[part == number] = own @ weights
    transformer = Projection(inputs, np.linalg.solve(gram, moments), adds=True)
    return transformer, train.with_features(
        np.hstack([train.features, crossed]), train.cardinalities
    )
