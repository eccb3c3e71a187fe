"""Find each sensor's dead time and smoothing, by forward selection from a bank of filters."""

from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.history.filters import blank_averages, smoothed
from lotcast.history.regressors import FARTHEST

#: The time constants that are tried, in sampling intervals.
_CONSTANTS = (0, 1.5, 4, 10, 25, 60, 150, 400)
#: Dead times lie this share of themselves apart, once that is more than a sampling interval.
_RESOLUTION = 1 / 64
_PASSES = 3
_KEPT_PER_PASS = 200
_MOST_TERMS = 24
_FEWEST_RESULTS = 10


class Term(NamedTuple):
    """A signal some sampling intervals ago, smoothed over some more, and perhaps squared."""

    signal: int
    delay: int
    constant: float
    is_squared: bool = False


@dataclass(frozen=True)
class Sample:
    """Standardised signals in time order, segment after segment, and the results among them."""

    #: In sampling intervals, with a long pause between segments.
    times: Array
    signals: Matrix
    #: The rows that have a result, and where their segments begin.
    rows: Rows
    firsts: Rows
    #: Results by outputs.
    results: Array
    #: Per signal, the least dead time: a late measurement is not known at once.
    least_delays: Array

    def smoothed(self, constant: float) -> tuple[Matrix, Matrix]:
        """Each signal's average as the rows with a result see it, and after every row."""
        count = self.signals.shape[1]
        constants, holds = np.full(count, float(constant)), np.full(count, np.inf)
        own, pooled = smoothed(self.times, self.signals, constants, holds, blank_averages(count))
        return own[self.rows], pooled

    def rows_before(self, delay: int) -> Rows:
        """Per result, the row that lies nearest to that long before it."""
        found = np.searchsorted(self.times, self.times[self.rows] - delay + 0.5, "right") - 1
        return np.asarray(np.maximum(found, self.firsts))


@dataclass(frozen=True)
class Selection:
    """The terms that tell about the results, the most telling first."""

    terms: list[Term]
    #: Results by terms, none of them squared.
    values: Array
    #: The correlation between what the terms leave of one result and of the next.
    memory: float


def find_terms(sample: Sample, horizon: float) -> Selection:
    """Choose terms that reach back `horizon` sampling intervals at most.

    A drifting result correlates with any slow signal. So both are first stripped of what their
    previous values tell, and each pass looks for what the terms so far leave unexplained.
    """
    pool: dict[Term, Array] = {}
    left = results = sample.results - sample.results.mean(axis=0)
    terms: list[Term] = []
    for _ in range(_PASSES if sample.signals.shape[1] and len(results) >= _FEWEST_RESULTS else 0):
        memory = _memory(left)
        found, tried = _scan(sample, horizon, whitened(left, memory), memory)
        if not (pool := pool | found):
            break
        candidates = np.column_stack([_acting(term, pool[term]) for term in pool])
        chosen = _forward(whitened(candidates, memory), whitened(results, memory), tried)
        terms, design = [list(pool)[at] for at in chosen], candidates[:, chosen]
        left = results - (design - design.mean(axis=0)) @ regression(design, results, memory)
    values = np.array([pool[term] for term in terms]).reshape(len(terms), len(results)).T
    return Selection(terms, values, _memory(left))


def whitened(values: Array, memory: float) -> Array:
    """Each row less `memory` times the row before it, and centred."""
    changes = values[1:] - np.float32(memory) * values[:-1]
    return np.asarray(changes - changes.mean(axis=0))


def regression(design: Array, results: Array, memory: float) -> Array:
    """The least-squares coefficients, for errors that have that memory."""
    design, results = whitened(design.astype(float), memory), whitened(results, memory)
    return np.linalg.lstsq(design, results, rcond=1e-4)[0]


def _memory(errors: Array) -> float:
    return float(np.clip(np.sum(errors[1:] * errors[:-1]) / (np.sum(errors**2) or 1), 0, 1))


def _acting(term: Term, values: Array) -> Array:
    return np.square(values).clip(max=2 * FARTHEST) if term.is_squared else values


def _dead_times(horizon: float, constant: float) -> list[int]:
    delays = [0]
    while delays[-1] < horizon:
        delays.append(delays[-1] + int(max(1, constant / 2, delays[-1] * _RESOLUTION)))
    return delays


def _scan(
    sample: Sample, horizon: float, left: Array, memory: float
) -> tuple[dict[Term, Array], int]:
    """The best dead time of each signal and smoothing, with its values, and how many were tried."""
    ranked, tried, left = [], 0, left.astype(np.float32)
    for constant in takewhile(lambda constant: constant <= horizon, _CONSTANTS):
        own, pooled = (np.nan_to_num(part, copy=False) for part in sample.smoothed(constant))
        delays = _dead_times(horizon, constant)
        gains = np.empty((len(delays), 2, own.shape[1]))
        for at, delay in enumerate(delays):
            values = pooled[sample.rows_before(delay)] if delay else own
            for is_squared in (False, True):
                changes = whitened(_acting(Term(0, 0, 0, is_squared), values), memory)
                sizes = np.einsum("ij,ij->j", changes, changes) + 1e-9
                gains[at, int(is_squared)] = np.square(left.T @ changes).sum(axis=0) / sizes
            gains[at, :, delay < sample.least_delays] = 0
        tried += gains.size
        for (kind, signal), at in np.ndenumerate(gains.argmax(axis=0)):
            if gain := gains[at, kind, signal]:
                delay = delays[at]
                values = pooled[sample.rows_before(delay), signal] if delay else own[:, signal]
                ranked.append((gain, Term(signal, delay, constant, bool(kind)), values))
    ranked.sort(key=lambda entry: -entry[0])
    return {term: values for _, term, values in ranked[:_KEPT_PER_PASS]}, tried


def _forward(candidates: Array, results: Array, tried: int) -> list[int]:
    """Add the candidate that explains most, while it beats the luckiest of `tried` useless ones."""
    candidates, chosen = candidates.astype(float), list[int]()
    least_sizes = 1e-4 * np.square(candidates).sum(axis=0) + 1e-9
    while len(chosen) < min(_MOST_TERMS, len(results) // 5):
        sizes = np.maximum(np.square(candidates).sum(axis=0), least_sizes)
        gains = np.square(results.T @ candidates).sum(axis=0) / sizes
        best, total = int(gains.argmax()), np.square(results).sum()
        if gains[best] <= total * -np.expm1(-(2 * np.log(tried) + 2) / len(results)):
            break
        direction = candidates[:, best] / np.sqrt(sizes[best])
        results = results - np.outer(direction, direction @ results)
        candidates -= np.outer(direction, direction @ candidates)
        chosen.append(best)
    return chosen
