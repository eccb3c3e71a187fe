"""One fitted learner, with the transformers that feed it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.history.offset import Offset
from lotcast.learners.base import Predictor
from lotcast.storage import stored
from lotcast.transformers import LOG_TARGET, Transformer


@stored("config", transformers="views")
@dataclass(frozen=True)
class Config:
    """A learner's name, its transformers and its hyperparameters."""

    learner: str
    transformers: list[str]
    params: dict[str, Any]

    @property
    def takes_logarithm(self) -> bool:
        """Whether the learner is fitted to the target's logarithm."""
        return LOG_TARGET in self.transformers


@stored("target logarithm")
@dataclass(frozen=True)
class Logarithm:
    """The logarithm of a target that is never negative, and the way back."""

    #: Added first, if the target can be zero.
    shift: float
    #: The greatest logarithm to predict, so that an extrapolation cannot explode.
    ceiling: float
    #: From the typical value, which the logarithm gives, to the mean.
    factor: float = 1.0

    @classmethod
    def of(cls, target: Array) -> "Logarithm":
        """Fit it to the target's values."""
        shift = 0.0 if target.min() > 0 else float(np.quantile(target[target > 0], 0.1))
        logarithms = np.log(target + shift)
        return cls(shift, float(logarithms.max() + 2 * logarithms.std()))

    def apply(self, target: Array) -> Array:
        """The logarithms of target values."""
        return np.asarray(np.log(target + self.shift))

    def undo(self, predicted: Predictions) -> Predictions:
        """Target values from predicted logarithms."""
        return np.asarray(self.factor * (np.exp(predicted.clip(max=self.ceiling)) - self.shift))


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
    logarithm: Logarithm | None = None

    @classmethod
    def of(cls, train: Dataset, logarithm: Logarithm | None = None) -> "TargetScale":
        """Fit it to the training rows, after the `logarithm` if there is one."""
        if train.classes:
            present = np.flatnonzero(np.bincount(train.target))
            return cls(train.classes, present, 0.5 / (len(train) + train.classes), 0.0, 1.0)
        target = logarithm.apply(train.target) if logarithm else train.target
        centre, spread = float(target.mean()), float(target.std())
        return cls(0, np.zeros(0, np.intp), 0.0, centre, spread or 1.0, logarithm)

    @property
    def is_plain(self) -> bool:
        """Whether it only standardises, so that a learner can predict what a forecast leaves."""
        return not self.classes and self.logarithm is None

    def apply(self, target: Array) -> Array:
        """Convert target values to the learner's scale."""
        if not self.classes:
            target = self.logarithm.apply(target) if self.logarithm else target
            return ((target - self.centre) / self.spread).astype(np.float32)
        # A row of an absent class only ever guides early stopping, as its nearest class.
        return np.searchsorted(self.present, target).clip(max=len(self.present) - 1)

    def undo(self, predicted: Predictions) -> Predictions:
        """Convert a learner's predictions back to the target's scale or its full set of classes."""
        if not self.classes:
            values = predicted.astype(np.float64) * self.spread + self.centre
            return self.logarithm.undo(values) if self.logarithm else values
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
    #: With a lab delay.
    offset: Offset | None = None

    def with_factor(self, factor: float) -> "Member":
        """The member with this `Logarithm.factor`, if it takes the target's logarithm."""
        if self.scale.logarithm is None:
            return self
        logarithm = replace(self.scale.logarithm, factor=factor)
        return replace(self, scale=replace(self.scale, logarithm=logarithm))

    def predict(self, features: Matrix, shared: dict[str, Matrix] | None = None) -> Predictions:
        """Predict. `shared` caches transformed features between members, for the same rows."""
        shared = {} if shared is None else shared
        base: Array | float = 0.0
        if self.offset is not None:
            if "offset" not in shared:
                shared["offset"] = self.offset.restore(features)
            features = shared["offset"]
            base = self.offset.base(features) if self.scale.is_plain else base
        for step in self.steps:
            if step.key not in shared:
                shared[step.key] = step.transformer.transform(features)
            features = shared[step.key]
        predicted = self.scale.undo(self.predictor.predict(features))
        return predicted if self.offset is None else predicted + base
