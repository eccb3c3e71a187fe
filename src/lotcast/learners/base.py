"""The protocol that every learner follows."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.metrics.losses import from_margins, row_losses
from lotcast.storage import stored
from lotcast.trees import Forest

MAX_ROUNDS = 10_000
_LEAST_GAIN = 2e-4
_MOST_STAGED_VALUES = 5_000_000


class Predictor(Protocol):
    """A fitted learner: a `stored` dataclass, whose rows do not affect each other."""

    def predict(self, features: Matrix) -> Predictions: ...


#: A predictor that costs time to build, which a tuning trial has no use for.
Deferred = Callable[[], Predictor]


class Learner(Protocol):
    """What fits one kind of model: usually a module with a `fit` function."""

    def fit(
        self, train: Dataset, params: dict[str, Any], control: "Control"
    ) -> Predictor | Deferred:
        """Every class occurs in `train`, and a regression target is standardised."""


def checkpoints(stride: int = 8) -> Iterator[int]:
    """The round counts at which a fit is scored: the same in every fold, so folds can agree."""
    rounds = 1
    while True:
        yield rounds
        rounds += max(min(rounds, stride), rounds // 12)


@dataclass
class Control:
    """What a fit may use, and when an iterative one stops."""

    seed: int = 0
    threads: int = 1
    #: On the clock of `time.monotonic`.
    deadline: float = math.inf
    #: Exactly this many rounds, as found by tuning. None leaves it to the learner.
    rounds: int | None = None
    #: Rows to stop early on.
    valid: Dataset | None = None
    #: Predictions for `valid`, and their loss, by round count.
    stages: dict[int, Predictions] = field(default_factory=dict)
    curve: dict[int, float] = field(default_factory=dict)

    @property
    def out_of_time(self) -> bool:
        """Whether the deadline has passed."""
        return time.monotonic() > self.deadline

    def record(self, rounds: int, predicted: Predictions) -> None:
        """Keep the predictions for `valid` after this many rounds, and their loss."""
        assert self.valid is not None
        self.stages[rounds] = predicted.astype(np.float32)
        self.curve[rounds] = float(row_losses(self.valid.target, predicted).mean())
        if len(self.stages) > 2 and len(self.stages) * predicted.size > _MOST_STAGED_VALUES:
            del self.stages[max(list(self.stages)[:-1], key=self.curve.__getitem__)]

    def each_round(
        self,
        predict_valid: Callable[[], Predictions],
        most: int = MAX_ROUNDS,
        patience: int = 25,
        stride: int = 8,
    ) -> Iterator[int]:
        """Yield once per round to add, until `valid` stops gaining or time is up."""
        most = self.rounds or most
        due = set(itertools.takewhile(lambda rounds: rounds < most, checkpoints(stride))) | {most}
        best_loss, best_rounds = math.inf, 0
        for rounds in range(1, most + 1):
            yield rounds
            stop = rounds >= stride and self.out_of_time
            if self.valid is not None and (stop or rounds in due):
                self.record(rounds, predict_valid())
                if self.curve[rounds] < best_loss * (1 - _LEAST_GAIN):
                    best_loss, best_rounds = self.curve[rounds], rounds
                stop = stop or rounds > best_rounds + max(patience, best_rounds // 6)
            if stop:
                return


@stored("trees")
@dataclass(frozen=True)
class Trees:
    """The predictor of every tree learner: a forest, and its link to probabilities."""

    forest: Forest
    #: How many classes the forest gives log odds for. With 0 its sums are the predictions.
    classes: int = 0
    #: "square" if the sums are signed square roots, and "one_vs_rest" if each class has log odds
    #: of its own.
    link: str = ""

    def predict(self, features: Matrix) -> Predictions:
        return apply_link(self.forest.predict(features), self.classes, self.link)


def apply_link(sums: Array, classes: int, link: str) -> Predictions:
    """The predictions for the sums of a forest, as `Trees` makes them."""
    if link == "square":
        sums = sums * np.abs(sums)
    elif link == "one_vs_rest":
        sums = -np.logaddexp(0, -sums)
    return from_margins(sums, classes)


@stored("constant", predicted="scores")
@dataclass(frozen=True)
class Constant:
    """A predictor that gives every row the same answer."""

    predicted: Predictions

    @classmethod
    def of(cls, train: Dataset) -> "Constant":
        """The mean, or each class's share."""
        if not train.classes:
            return cls(np.array([train.target.mean()]))
        counts = np.bincount(train.target, minlength=train.classes) + 0.5
        return cls(counts / counts.sum())

    def predict(self, features: Matrix) -> Predictions:
        return np.tile(self.predicted, (len(features), 1))
