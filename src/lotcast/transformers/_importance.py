"""Quick LightGBM fits that tell transformers which features matter."""

from typing import Any

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.learners.lightgbm import start_booster

_QUICK: dict[str, Any] = {"learning_rate": 0.15, "max_bin": 31, "bagging_fraction": 0.7}


def split_gains(rows: Dataset, rounds: int, seed: int = 0, **params: Any) -> Array:
    """Per feature, the gain of its splits in a small boosted model."""
    leaves = int(np.clip(len(rows) // 250, 4, 16))
    settings = _QUICK | {"num_leaves": leaves, "min_data_in_leaf": min(20, len(rows) // 10 + 1)}
    booster = start_booster(rows, settings | params, Control(seed=seed))
    for _ in range(max(rounds // rows.outputs, 8)):
        booster.update()
    return np.asarray(booster.feature_importance("gain"), np.float64)
