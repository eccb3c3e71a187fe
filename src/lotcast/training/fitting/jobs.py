"""One fit of one configuration on one split. Runs in a worker process."""

import hashlib
import math
import pickle
import time
import warnings
from collections import OrderedDict
from dataclasses import dataclass, field, replace

import numpy as np
from loky import cpu_count

from lotcast.core.arrays import Array, Predictions
from lotcast.core.dataset import Dataset
from lotcast.history.offset import Offset
from lotcast.learners import get_learner
from lotcast.learners.base import Constant, Control, Deferred, Predictor
from lotcast.models.member import Config, Logarithm, Member, Step, TargetScale
from lotcast.training.ingestion.folds import Split
from lotcast.transformers import LOG_TARGET, fit_transformer

_CACHE_BYTES = 400_000_000
#: Stands for all rows, whose positions would be a large thing to send.
EVERY_ROW = Split("every row", np.empty(0, np.intp), np.empty(0, np.intp))


@dataclass(frozen=True)
class Job:
    """One fit for a worker to do."""

    config: Config
    split: Split
    seed: int = 0
    #: Whether to return the fitted member, instead of predictions for the split's test rows.
    keep: bool = False
    #: With `keep`: how many rounds to fit.
    rounds: int | None = None
    #: The most that an iterative learner may take. With `keep`, its transformers count too.
    seconds: float = math.inf
    #: A job still waiting at this `time.time` is skipped.
    latest_start: float = math.inf
    threads: int = 1


@dataclass(frozen=True)
class Outcome:
    """What a worker sends back from a job."""

    #: Predictions for the test rows, and their loss, by round count (0 without rounds).
    stages: dict[int, Predictions] = field(default_factory=dict)
    curve: dict[int, float] = field(default_factory=dict)
    member: Member | None = None
    fit_seconds: float = 0.0
    #: What the transformers cost, whether or not this job had to pay it.
    transform_seconds: float = 0.0
    busy_seconds: float = 0.0
    error: str | None = None


WORKER_DIED = Outcome(error="the worker process died, perhaps for want of memory")


@dataclass(frozen=True)
class _Transformed:
    train: Dataset
    valid: Dataset | None
    scale: TargetScale
    steps: list[Step]
    seconds: float
    #: The forecast for the validation rows, if the learner predicts what that leaves.
    base: Array | None = None

    def undo(self, predicted: Predictions) -> Predictions:
        values = self.scale.undo(predicted)
        return values if self.base is None else values + self.base


class Fitter:
    """Runs jobs on one table, and keeps transformed and binned rows for the next ones."""

    def __init__(self, data: Dataset) -> None:
        # scikit-learn's trees refuse read-only rows that have missing values.
        features = np.require(data.features, requirements="W")
        self._offset: Offset | None = data.offset
        features = self._offset.restore(features) if self._offset else features
        self._data = replace(data, features=features, offset=None)
        self._cache: OrderedDict[tuple[object, ...], _Transformed] = OrderedDict()

    def run(self, job: Job) -> Outcome | None:
        """None if the job came too late. A learner's failure is reported, not raised."""
        if time.time() > job.latest_start:
            return None
        started = time.monotonic()
        try:
            with warnings.catch_warnings(action="ignore"):
                outcome = self._fit(job)
        except Exception as error:
            outcome = Outcome(error=f"{type(error).__name__}: {error}")
        return replace(outcome, busy_seconds=time.monotonic() - started)

    def _fit(self, job: Job) -> Outcome:
        began = time.monotonic()
        if job.keep and job.threads > 1:
            # A fit that has the machine to itself needs the memory too.
            self._cache.clear()
        transformed = self._transformed(job, tuple(job.config.transformers))
        started = time.monotonic()
        deadline = (began if job.keep else started) + job.seconds
        threads = job.threads if job.threads == 1 else min(job.threads, cpu_count())
        control = Control(job.seed, threads, deadline, job.rounds, transformed.valid)
        fitted: Predictor | Deferred
        if transformed.train.target.min() == transformed.train.target.max():
            fitted = Constant.of(transformed.train)
        else:
            fitted = get_learner(job.config.learner).fit(
                transformed.train, job.config.params, control
            )

        if transformed.valid is None:
            steps, scale = transformed.steps, transformed.scale
            member = Member(job.config, steps, _built(fitted), scale, self._offset)
            return Outcome(member=member, fit_seconds=time.monotonic() - started)
        if not control.stages:
            control.record(0, _built(fitted).predict(transformed.valid.features))
        best = min(control.stages, key=control.curve.__getitem__)
        if not math.isfinite(control.curve[best]):
            raise ValueError("the predictions are not finite")
        return Outcome(
            stages={r: transformed.undo(s) for r, s in control.stages.items() if r >= best / 4},
            curve={r: loss * transformed.scale.spread**2 for r, loss in control.curve.items()},
            fit_seconds=time.monotonic() - started,
            transform_seconds=transformed.seconds,
        )

    def _transformed(self, job: Job, transformers: tuple[str, ...]) -> _Transformed:
        key = (job.split.name, job.keep, transformers)
        transformed = self._cache.pop(key, None)
        if transformed is None:
            transformed = (
                self._rows(job)
                if transformers in ((), (LOG_TARGET,))
                else _apply(transformers[-1], self._transformed(job, transformers[:-1]))
            )
        self._cache[key] = transformed
        # Binned copies about double what the features take.
        while sum(2 * v.train.features.nbytes for v in self._cache.values()) > _CACHE_BYTES:
            self._cache.popitem(last=False)
        return transformed

    def _rows(self, job: Job) -> _Transformed:
        is_whole = job.split.name == EVERY_ROW.name or len(job.split.train) == len(self._data)
        train = self._data if is_whole else self._data.take(job.split.train)
        # From all rows, since a zero may occur among the validation rows alone.
        logarithm = Logarithm.of(self._data.target) if job.config.takes_logarithm else None
        valid = None if job.keep else replace(self._data.take(job.split.test), late=None)
        base = None
        if (offset := self._offset) and not (train.classes or logarithm):
            train = replace(train, target=train.target - offset.base(train.features)[:, 0])
            if valid is not None:
                base = offset.base(valid.features)
                valid = replace(valid, target=valid.target - base[:, 0])
        scale = TargetScale.of(train, logarithm)

        def scaled(rows: Dataset) -> Dataset:
            return replace(rows, target=scale.apply(rows.target), classes=len(scale.present))

        return _Transformed(scaled(train), valid and scaled(valid), scale, [], 0.0, base)


def _built(fitted: Predictor | Deferred) -> Predictor:
    return fitted() if callable(fitted) else fitted


def _apply(name: str, before: _Transformed) -> _Transformed:
    started = time.monotonic()
    if before.train.classes == 1:
        return before
    transformer, train = fit_transformer(name, before.train)
    if transformer is None:
        return replace(before, seconds=before.seconds + time.monotonic() - started)
    valid = before.valid
    if valid is not None:
        valid = valid.with_features(transformer.transform(valid.features), train.cardinalities)
    # The bytes are only hashed, never loaded.
    content = pickle.dumps((before.steps[-1].key if before.steps else "", transformer))
    steps = [*before.steps, Step(transformer, hashlib.sha256(content).hexdigest()[:24])]
    seconds = before.seconds + time.monotonic() - started
    return replace(before, train=train, valid=valid, steps=steps, seconds=seconds)
