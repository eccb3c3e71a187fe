"""One fitted learner, with the views that feed it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Predictor
from lotcast.storage import stored
from lotcast.transformers import Transformer


@stored("config", transformers="views")
@dataclass(frozen=True)
class Config:
    learner: str
    transformers: list[str]
    params: dict[str, Any]


@stored("step", transformer="view")
@dataclass(frozen=True)
class Step:
    transformer: Transformer
    #: Equal for steps that give equal features, so that members can share the work.
    key: str


@stored("target scale")
@dataclass(frozen=True)
class TargetScale:
    """Learners see a standardised amount, or only the classes that their rows hold."""

    classes: int
    present: Array
    #: The probability given to each absent class.
    floor: float
    centre: float
    spread: float

    @classmethod
    def of(cls, train: Dataset) -> "TargetScale":
        if train.classes:
            present = np.flatnonzero(np.bincount(train.target))
            return cls(train.classes, present, 0.5 / (len(train) + train.classes), 0.0, 1.0)
        centre, spread = float(train.target.mean()), float(train.target.std())
        return cls(0, np.zeros(0, np.intp), 0.0, centre, spread or 1.0)

    def apply(self, target: Array) -> Array:
        if not self.classes:
            return ((target - self.centre) / self.spread).astype(np.float32)
        # A row of an absent class only ever guides early stopping, as its nearest class.
        return np.searchsorted(self.present, target).clip(max=len(self.present) - 1)

    def undo(self, predicted: Predictions) -> Predictions:
        if not self.classes:
            return predicted.astype(np.float64) * self.spread + self.centre
        if len(self.present) == self.classes:
            return predicted
        full = np.full((len(predicted), self.classes), self.floor)
        full[:, self.present] = predicted * (1 - self.floor * (self.classes - len(self.present)))
        return full


@stored("member")
@dataclass(frozen=True)
class Member:
    config: Config
    steps: list[Step]
    predictor: Predictor
    scale: TargetScale

    def predict(self, features: Matrix, shared: dict[str, Matrix] | None = None) -> Predictions:
        """`shared` holds the views that other members have computed for the same rows."""
        shared = {} if shared is None else shared
        for step in self.steps:
            if step.key not in shared:
                shared[step.key] = step.transformer.transform(features)
            features = shared[step.key]
        return self.scale.undo(self.predictor.predict(features))
