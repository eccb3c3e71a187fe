"""A Gaussian process with a learnt metric. Large tables are cut into regions, each with its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners import linear
from lotcast.learners._kernels import MOST_DIMENSIONS, Kernel, learn_kernels
from lotcast.learners.base import Control
from lotcast.learners.linear import Linear
from lotcast.storage import stored

_OVERLAP = 0.08
_BLOCK_ROWS = 64


def _gram(kernels: list[Kernel], points: list[Array], anchors: list[Array]) -> Array:
    total = kernels[0].between(points[0], anchors[0])
    for kernel, own, theirs in zip(kernels[1:], points[1:], anchors[1:], strict=True):
        kernel.between(own, theirs, onto=total)
    return total


@stored("gaussian region")
@dataclass(frozen=True)
class Region:
    """An exact Gaussian process on the training rows of one part of the space."""

    #: Per kernel, dimensions by rows.
    anchors: list[Array]
    weights: Array
    mean: Array

    def predict(self, kernels: list[Kernel], points: list[Array]) -> Array:
        blocks = [
            _gram(kernels, [p[start : start + _BLOCK_ROWS] for p in points], self.anchors)
            .astype(np.float64)
            .dot(self.weights)
            for start in range(0, len(points[0]), _BLOCK_ROWS)
        ]
        return np.asarray(np.concatenate(blocks) + self.mean)


@stored("gaussian cut")
@dataclass(frozen=True)
class Cut:
    """A hyperplane that sends each row to one of two parts of the space."""

    direction: Array
    threshold: float
    sides: "list[Cut | Region]"

    def predict(self, kernels: list[Kernel], points: list[Array]) -> Array:
        is_above = (points[-1] * self.direction).sum(axis=1) > self.threshold
        sides = [
            (rows, side.predict(kernels, [p[rows] for p in points]))
            for side, rows in zip(self.sides, (~is_above, is_above), strict=True)
            if rows.any()
        ]
        values = np.empty((len(is_above), sides[0][1].shape[1]))
        for rows, part in sides:
            values[rows] = part
        return values


def _link_inputs(values: Array, centre: Array, spread: float) -> Array:
    """Regression on class indicators gives rough probabilities, which a linear model corrects."""
    rough = values * spread + centre
    rough = np.hstack([1 - rough, rough]) if rough.shape[1] == 1 else rough
    return np.hstack([np.log(rough.clip(0, 1) + 0.02), 2 * rough])


@stored("gaussian process")
@dataclass(frozen=True)
class GaussianProcess:
    """A fitted Gaussian process. For classes, `link` turns its values into probabilities."""

    kernels: list[Kernel]
    root: Cut | Region
    centre: Array
    spread: float
    link: Linear | None

    def predict(self, features: Matrix) -> Predictions:
        values = self.root.predict(self.kernels, [k.embed(features) for k in self.kernels])
        if self.link is None:
            return np.asarray(values * self.spread + self.centre)
        return self.link.predict(_link_inputs(values, self.centre, self.spread))


@dataclass
class _Solver:
    kernels: list[Kernel]
    points: list[Array]
    outputs: Array
    noise: float
    most_rows: int
    #: Filled, if given, with each row's prediction from all the other rows.
    left_out: Array | None

    def solve(self, rows: Array) -> Cut | Region:
        if len(rows) <= self.most_rows:
            return self._region(rows)
        points = self.points[-1][rows]
        direction = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))[1][:, -1].astype(np.float32)
        along = (points * direction).sum(axis=1)
        order, size = np.argsort(along), int(len(rows) * (0.5 + _OVERLAP))
        sides = [self.solve(rows[order[:size]]), self.solve(rows[order[-size:]])]
        return Cut(direction, float(np.median(along)), sides)

    def _region(self, rows: Array) -> Region:
        from scipy.linalg import lapack

        points = [p[rows] for p in self.points]
        anchors = [np.ascontiguousarray(p.T) for p in points]
        gram = np.empty((len(rows), len(rows)), np.float32)
        noise, failed = self.noise, True
        while failed:
            # One triangle is enough, and blocks stay in the processor's cache.
            for start in range(0, len(rows), _BLOCK_ROWS):
                block = slice(start, start + _BLOCK_ROWS)
                later = [a[:, start:] for a in anchors]
                gram[block, start:] = _gram(self.kernels, [p[block] for p in points], later)
            gram[np.diag_indices(len(rows))] += noise
            factor, failed = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
            noise *= 4
            if noise > 1e4:
                raise ValueError("the kernel matrix cannot be factorised")
        mean = self.outputs[rows].mean(axis=0)
        weights, _ = lapack.spotrs(factor, self.outputs[rows] - mean, lower=True)
        if self.left_out is not None:
            inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
            precision = np.einsum("ij,ij->j", inverse, inverse)
            self.left_out[rows] = self.outputs[rows] - weights / precision[:, None]
        return Region(anchors, np.ascontiguousarray(weights, np.float64), mean)


def _narrowed(kernel: Kernel, features: Matrix) -> Kernel:
    """Without the dimensions along which the rows hardly differ, which only cost time."""
    points = kernel.embed(features[:: len(features) // 2_000 + 1])
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    needed = int(np.count_nonzero(variances.cumsum() > 1e-4 * variances.sum()))
    metric = kernel.metric @ directions[:, -min(max(needed, 1), MOST_DIMENSIONS) :]
    return Kernel(metric, kernel.variance, kernel.smooth)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> GaussianProcess:
    """Learn the kernels by marginal likelihood, then solve each region exactly."""
    centre = train.target_matrix.mean(axis=0)
    spread = float(np.sqrt(train.target_matrix.var(axis=0).mean())) or 1.0
    outputs = (train.target_matrix - centre) / np.float32(spread)
    kernels, noise = learn_kernels(train.features, outputs, params, control.seed)
    kernels = [_narrowed(kernel, train.features) for kernel in kernels]
    points = [kernel.embed(train.features) for kernel in kernels]
    left_out = np.empty_like(outputs) if train.classes else None
    solver = _Solver(kernels, points, outputs, noise, params["region_rows"], left_out)
    root, link = solver.solve(np.arange(len(train))), None
    if left_out is not None:
        inputs = train.with_features(_link_inputs(left_out, centre, spread)).sample(10_000)
        link = linear.fit(inputs, {"penalty": 1.0 / inputs.width}, control)
    return GaussianProcess(kernels, root, centre, spread, link)
