"""For `keep_rows: false`: put summaries in place of the rows and outcomes that findings hold."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from lotcast.core.arrays import Array, Matrix
from lotcast.models.applicability_domain import standardised
from lotcast.models.findings import Findings
from lotcast.models.imputation.conditionals import MOST_LEVELS

_KNOTS = 21
_MOST_BINS, _ROWS_PER_BIN = 20, 10


def without_rows(findings: Findings, cardinalities: Array) -> Findings:
    """The same findings with simulated rows, no single lots, and means in place of outcomes."""
    domain, checks = findings.domain, findings.checks
    pairs = checks.pairs
    if not checks.classes:
        bins = int(np.clip(len(pairs) // _ROWS_PER_BIN, 1, _MOST_BINS))
        parts = np.array_split(pairs[np.argsort(pairs[:, 0])], bins)
        pairs = np.array([part.mean(axis=0) for part in parts])
    return replace(
        findings,
        domain=replace(domain, sample=simulate_rows(domain.sample, cardinalities)),
        checks=replace(checks, pairs=pairs, lots=[]),
    )


def simulate_rows(sample: Matrix, cardinalities: Array) -> Matrix:
    """As many rows from a Gaussian copula: only distributions and rank correlations carry over."""
    random, count = np.random.default_rng(0), len(sample)
    keys = sample.astype(np.float64)
    numbers = standardised(keys[:, cardinalities == 0])
    for column in np.flatnonzero(cardinalities):
        keys[:, column] = _category_places(keys[:, column], numbers)
    known = ~np.isnan(keys)
    scores = standardised(
        ndtri(rankdata(keys, axis=0, nan_policy="omit") / (known.sum(axis=0) + 1))
    )
    # Random mixes of all rows are normal, with the rows' own correlations.
    shares = ndtr(random.normal(size=(count, count)) @ scores / np.sqrt(count))
    simulated = np.full_like(sample, np.nan)
    for column in np.flatnonzero(known.any(axis=0)):
        rows = np.flatnonzero(known[:, column])
        values, drawn = sample[rows[np.argsort(keys[rows, column])], column], shares[:, column]
        if cardinalities[column] or len(np.unique(values)) <= MOST_LEVELS:
            simulated[:, column] = values[
                (drawn * len(values)).astype(int).clip(max=len(values) - 1)
            ]
        else:
            knots = ndtr(np.linspace(-3, 3, _KNOTS))
            simulated[:, column] = np.interp(drawn, knots, np.quantile(values, knots))
        simulated[random.permutation(~known[:, column]), column] = np.nan
    return simulated


def _category_places(codes: Array, numbers: Array) -> Array:
    """Put the categories in the order of the number that tells them apart best."""
    known = ~np.isnan(codes)
    if not (known.any() and numbers.size):
        return codes
    _, level, counts = np.unique(codes[known], return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), numbers.shape[1]))
    np.add.at(sums, level, numbers[known])
    means = sums / counts[:, None]
    places = codes.copy()
    places[known] = means[:, (sums * means).sum(axis=0).argmax()].argsort().argsort()[level]
    return places
