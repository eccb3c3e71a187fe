"""LightGBM with gradient-based sampling: the worst-fitted rows, and a random part of the rest."""

from typing import Any

from lotcast.core.dataset import Dataset
from lotcast.learners import lightgbm
from lotcast.learners.base import Control, Deferred, Trees


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred | Trees:
    """Boost with LightGBM's gradient-based one-side sampling."""
    return lightgbm.fit(train, {"data_sample_strategy": "goss", **params}, control)
