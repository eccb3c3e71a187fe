"""Scale every feature so that its training values run from 0 to 1."""

from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._scaling import fit_scaled


def fit(train: Dataset) -> tuple[Transformer, Dataset]:
    """Learn each feature's minimum and range."""
    return fit_scaled(train, lambda values: (values.min(), values.max() - values.min()))
