"""Scale every feature to mean 0 and standard deviation 1."""

from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._scaling import fit_scaled


def fit(train: Dataset) -> tuple[Transformer, Dataset]:
    """Learn each feature's mean and standard deviation."""
    return fit_scaled(train, lambda values: (values.mean(), values.std()))
