"""Find each sensor's dead time and smoothing, by forward selection from a bank of filters."""

from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lotcast.core.arrays import Array
from lotcast.history.regressors import FARTHEST
from lotcast.training.history.sample import Sample

#: The time constants that are tried, in sampling intervals.
_CONSTANTS = (0, 1.5, 4, 10, 25, 60, 150, 400)
#: Dead times lie this share of themselves apart, once that is more than a sampling interval.
_RESOLUTION = 1 / 64
_PASSES = 3
_KEPT_PER_PASS = 200
_MOST_TERMS = 24
_FEWEST_RESULTS = 10
#: A term is beyond doubt from this multiple of the evidence that admits it.
_CLEAR = 2
_LAGS, _RESULTS_PER_LAG = 20, 50


class Term(NamedTuple):
    """A signal some sampling intervals ago, smoothed over some more, and perhaps squared."""

    signal: int
    delay: int
    constant: float
    is_squared: bool = False


@dataclass(frozen=True)
class Selection:
    """The terms that tell about the results, the most telling first."""

    terms: list[Term]
    #: How many of the first terms are beyond doubt.
    clear: int
    #: Results by terms, none of them squared.
    values: Array
    #: How what the terms leave of a result follows from what they leave of earlier ones.
    memory: Array


def find_terms(sample: Sample) -> Selection:
    """Choose the terms that tell most about the results.

    A drifting result correlates with any slow signal, so both are first stripped of what their
    earlier values tell. Passes take turns to look for what the terms so far leave unexplained, and
    for a better version of each signal's own terms.
    """
    results = sample.results - sample.results.sum(axis=0) / max(len(sample.results), 1)
    if not sample.signals.shape[1] or len(results) < _FEWEST_RESULTS:
        return Selection([], 0, results[:, :0], np.zeros(0))
    pool: dict[Term, Array] = {}
    chosen: list[int] = []
    left, own = results, np.zeros((*results.shape, sample.signals.shape[1]), np.float32)
    for number in range(_PASSES):
        nearest, memory = _memory(left, 1), _memory(left, _LAGS)
        wanted = whitened(left[:, :, None].astype(np.float32) + own, nearest)
        found, tried = _scan(sample, wanted, nearest)
        pool |= found
        terms = list(pool)
        candidates = np.column_stack([_acting(pool[term], term.is_squared) for term in terms])
        stepwise = _Stepwise(candidates, results, memory, tried)
        chosen = stepwise.forward(stepwise.swapped(stepwise.forward(chosen)))
        design = candidates[:, chosen] - candidates[:, chosen].mean(axis=0)
        slopes = regression(design, results, memory)
        left, own = results - design @ slopes, 0 * own
        for at, index in enumerate(chosen if number % 2 == 0 else []):
            own[:, :, terms[index].signal] += np.outer(design[:, at], slopes[at])
    strengths = {index: stepwise.strength(index, chosen) for index in chosen}
    chosen.sort(key=lambda index: -strengths[index])
    clear = sum(strength > _CLEAR for strength in strengths.values())
    # A long memory also strips what slow sensors tell, which still helps to predict.
    memory = _memory(left, 1)
    terms = [terms[at] for at in _Stepwise(candidates, results, memory, tried).forward(chosen)]
    values = np.array([pool[term] for term in terms]).reshape(len(terms), len(results)).T
    return Selection(terms, clear, values, memory)


def whitened(values: Array, memory: Array) -> Array:
    """Each row less the rows before it, weighted by `memory` from the nearest on, and centred."""
    changes = values[len(memory) :]
    for back, weight in enumerate(memory.astype(values.dtype), 1):
        changes = changes - weight * values[len(memory) - back : -back]
    return np.asarray(changes - changes.mean(axis=0))


def regression(design: Array, results: Array, memory: Array) -> Array:
    """The least-squares coefficients, for errors that have that memory."""
    design, results = whitened(design.astype(float), memory), whitened(results, memory)
    return np.linalg.lstsq(design, results, rcond=1e-4)[0]


def _memory(errors: Array, most: int) -> Array:
    """The coefficients of an autoregression on up to `most` earlier errors."""
    order = min(most, len(errors) // _RESULTS_PER_LAG + 1, max(len(errors) - 1, 0))
    if not order:
        return np.zeros(0)
    windows = sliding_window_view(errors, order + 1, axis=0).reshape(-1, order + 1)
    return np.asarray(np.linalg.lstsq(windows[:, -2::-1], windows[:, -1])[0])


def _acting(values: Array, is_squared: bool) -> Array:
    return np.square(values).clip(max=2 * FARTHEST) if is_squared else values


def _dead_times(horizon: float, constant: float) -> list[int]:
    delays = [0]
    while delays[-1] < horizon:
        delays.append(delays[-1] + int(max(1, constant / 2, delays[-1] * _RESOLUTION)))
    return delays


def _scan(sample: Sample, wanted: Array, memory: Array) -> tuple[dict[Term, Array], int]:
    """The best dead time of each signal and smoothing, with its values, and how many were tried.

    `wanted` is results by outputs by signals: what each signal should explain.
    """
    ranked, tried = [], 0
    for constant in takewhile(lambda constant: constant <= sample.horizon, _CONSTANTS):
        own, pooled = (np.nan_to_num(part, copy=False) for part in sample.smoothed(constant))
        delays = _dead_times(sample.horizon, constant)
        gains = np.empty((len(delays), 2, own.shape[1]))
        for at, delay in enumerate(delays):
            values = pooled[sample.rows_before(delay)] if delay else own
            for is_squared in (False, True):
                changes = whitened(_acting(values, is_squared), memory)
                sizes = np.einsum("ij,ij->j", changes, changes) + 1e-9
                products = np.einsum("ikj,ij->kj", wanted, changes)
                gains[at, int(is_squared)] = np.square(products).sum(axis=0) / sizes
            gains[at, :, delay < sample.least_delays] = -1
        tried += gains.size
        for (kind, signal), at in np.ndenumerate(gains.argmax(axis=0)):
            if (gain := gains[at, kind, signal]) >= 0:
                delay = delays[at]
                values = pooled[sample.rows_before(delay), signal] if delay else own[:, signal]
                ranked.append((gain, Term(signal, delay, constant, bool(kind)), values))
    ranked.sort(key=lambda entry: -entry[0])
    return {term: values for _, term, values in ranked[:_KEPT_PER_PASS]}, tried


class _Stepwise:
    """Stepwise regression, in which a candidate must beat the luckiest of `tried` useless ones."""

    def __init__(self, candidates: Array, results: Array, memory: Array, tried: int) -> None:
        design, results = whitened(candidates.astype(float), memory), whitened(results, memory)
        self._gram, self._moments = design.T @ design, design.T @ results
        self._total, self._rows = np.square(results).sum() + 1e-9, len(results)
        self._luck = 2 * np.log(tried) + 2

    def _strengths(self, others: list[int]) -> Array:
        """Each candidate's likelihood ratio statistic beside `others`, as a multiple of luck."""
        gram, moments, own = self._gram, self._moments, self._gram[others]
        shares = np.linalg.solve(own[:, others], own)
        sizes = np.maximum(gram.diagonal() - (own * shares).sum(axis=0), 1e-4 * gram.diagonal())
        gains = np.square(moments - shares.T @ moments[others]).sum(axis=1) / (sizes + 1e-9)
        explained = (moments[others] * np.linalg.solve(own[:, others], moments[others])).sum()
        parts = (gains / max(self._total - explained, 1e-9 * self._total)).clip(max=1 - 1e-9)
        return np.asarray(-(self._rows - len(others)) * np.log1p(-parts) / self._luck)

    def strength(self, index: int, chosen: list[int]) -> float:
        """How clearly a chosen candidate adds to the others."""
        return float(self._strengths([other for other in chosen if other != index])[index])

    def forward(self, chosen: list[int]) -> list[int]:
        """The chosen ones, and then each best candidate that adds to them."""
        while len(chosen) < min(_MOST_TERMS, self._rows // 5):
            if (strengths := self._strengths(chosen)).max() <= 1:
                break
            chosen = [*chosen, int(strengths.argmax())]
        return chosen

    def swapped(self, chosen: list[int]) -> list[int]:
        """Each in turn gives way to the candidate that best adds to the others, if any does."""
        for index in chosen:
            chosen = [other for other in chosen if other != index]
            if (strengths := self._strengths(chosen)).max() > 1:
                chosen.append(int(strengths.argmax()))
        return chosen
