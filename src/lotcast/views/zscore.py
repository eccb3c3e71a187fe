"""Scale every feature to mean 0 and standard deviation 1."""

from lotcast.dataset import Dataset
from lotcast.views import View
from lotcast.views._scaling import fit_scaled


def fit(train: Dataset) -> tuple[View, Dataset]:
    return fit_scaled(train, lambda values: (values.mean(), values.std()))
