"""The running forecast alone. With a lab delay every learner predicts what the forecast leaves."""

from typing import Any

from lotcast.core.dataset import Dataset
from lotcast.learners.base import Constant, Control


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Constant:
    """Add no more to the forecast than its mean error."""
    return Constant.of(train)
