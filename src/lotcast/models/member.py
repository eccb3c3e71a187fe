"""One fitted learner, with the transformers that feed it."""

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
    """A learner's name, its transformers and its hyperparameters."""

    learner: str
    transformers: list[str]
    params: dict[str, Any]


@stored("step", transformer="view")
@dataclass(frozen=True)
class Step:
    """A fitted transformer in a member's pipeline."""

    transformer: Transformer
    #: Equal for steps that give equal features, so that members can share the work.
    key: str


@stored("target scale")
@dataclass(frozen=True)
class TargetScale:
    """The target as a learner sees it: standardised, or only the classes that its rows hold."""

    classes: int
    present: Array
    #: The probability given to each absent class.
    floor: float
    centre: float
    spread: float

    @classmethod
    def of(cls, train: Dataset) -> "TargetScale":
        """Fit it to the training rows."""
        if train.classes:
            present = np.flatnonzero(np.bincount(train.target))
            return cls(train.classes, present, 0.5 / (len(train) + train.classes), 0.0, 1.0)
        centre, spread = float(train.target.mean()), float(train.target.std())
        return cls(0, np.zeros(0, np.intp), 0.0, centre, spread or 1.0)

    def apply(self, target: Array) -> Array:
        """Convert target values to the learner's scale."""
        if not self.classes:
            return ((target - self.centre) / self.spread).astype(np.float32)
        # A row of an absent class only ever guides early stopping, as its nearest class.
        return np.searchsorted(self.present, target).clip(max=len(self.present) - 1)

    def undo(self, predicted: Predictions) -> Predictions:
        """Convert a learner's predictions back to the target's scale or its full set of classes."""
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
    """One fitted pipeline of an ensemble: transformers, then a predictor."""

    config: Config
    steps: list[Step]
    predictor: Predictor
    scale: TargetScale

    def predict(self, features: Matrix, shared: dict[str, Matrix] | None = None) -> Predictions:
        """Predict. `shared` caches transformed features between members, for the same rows."""
        shared = {} if shared is None else shared
        for step in self.steps:
            if step.key not in shared:
                shared[step.key] = step.transformer.transform(features)
            features = shared[step.key]
        return self.scale.undo(self.predictor.predict(features))
