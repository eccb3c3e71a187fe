"""Scale every feature so that its training values run from 0 to 1."""

from lotcast.dataset import Dataset
from lotcast.views import View
from lotcast.views._scaling import fit_scaled


def fit(train: Dataset) -> tuple[View, Dataset]:
    return fit_scaled(train, lambda values: (values.min(), values.max() - values.min()))
