"""Take the logarithm of skewed numbers: one that turns linear near zero, so any value has one."""

from dataclasses import dataclass

import numpy as np

from lotcast.arrays import Array, Matrix
from lotcast.dataset import Dataset
from lotcast.storage import stored
from lotcast.views import View
from lotcast.views.standardize import find_knees, unskew


@stored("logarithms")
@dataclass(frozen=True)
class Logarithms:
    #: Per feature: where its scale turns from linear to logarithmic, or 0 to stay as it is.
    knees: Array

    def transform(self, features: Matrix) -> Matrix:
        return unskew(features, self.knees).astype(np.float32)


def fit(train: Dataset) -> tuple[View | None, Dataset]:
    view = Logarithms(find_knees(train.sample(20_000).features) * (train.cardinalities == 0))
    if not view.knees.any():
        return None, train
    return view, train.with_features(view.transform(train.features), train.cardinalities)
