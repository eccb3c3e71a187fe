"""Of the summaries of traces, keep the plain ones and those that a stepwise regression picks."""

from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers.plain import plain_and
from lotcast.transformers.stepwise import picked_features


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Drop the other details."""
    return plain_and(train, picked_features)
