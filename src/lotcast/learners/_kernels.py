"""Gaussian process kernels, and learning their metric by marginal likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.distances import distances, matern
from lotcast.storage import stored

MOST_DIMENSIONS = 40
_LEAST_NOISE = 1e-3
#: Per kernel of the sum, whether it is smooth.
_SHAPES = {"smooth": [True], "rough": [False], "both": [True, False], "three": [True, True, False]}


def _decay(distance: Array, smooth: bool) -> tuple[Array, Array]:
    """The kernel, and minus its derivative divided by the distance."""
    kernel = matern(distance, 1, smooth)
    if not smooth:
        return kernel, kernel / np.maximum(distance, np.float32(1e-3))
    return kernel, kernel / (3 + distance * distance / (1 + distance))


@stored("kernel")
@dataclass(frozen=True)
class Kernel:
    """One Matérn or exponential kernel, with its own distance metric."""

    #: Features by dimensions: distances are taken after this map.
    metric: Array
    variance: float
    smooth: bool

    def embed(self, features: Array) -> Array:
        # In double precision, so that rounding to single hides how the product was summed.
        return np.asarray(features.astype(np.float64) @ self.metric, np.float32)

    def between(self, points: Array, anchors: Array, onto: Array | None = None) -> Array:
        """Both are embedded, and `anchors` is dimensions by anchors."""
        return matern(distances(points, anchors), self.variance, self.smooth, onto)


def _batch(points: Array, size: int, cluster: int, random: np.random.Generator) -> Array:
    """Clusters of near neighbours, so that a small batch shows both near and far structure."""
    if len(points) <= size * 1.25:
        return np.arange(len(points))
    centres = points[random.integers(len(points), size=size // cluster)]
    squared = np.square(points).sum(axis=1) - 2 * centres @ points.T
    return np.unique(np.argpartition(squared, cluster, axis=1)[:, :cluster])


def learn_kernels(
    features: Array, outputs: Array, settings: dict[str, Any], seed: int
) -> tuple[list[Kernel], float]:
    """A sum of kernels and the noise variance, by Adam on batches. `outputs` have variance 1."""
    from scipy.linalg import lapack

    random = np.random.default_rng(seed)
    smooth, steps, prior = _SHAPES[settings["kernel"]], settings["steps"], settings["prior"]
    rotate = settings["rotate"] and features.shape[1] <= MOST_DIMENSIONS
    width, count = features.shape[1], len(smooth)
    spread = np.sqrt(features.var(axis=0).sum() + 1e-6)
    reach = np.log([(1.5 if is_smooth else 0.7) / spread for is_smooth in smooth])
    log_scales = np.repeat(reach[:, None], width, axis=1)
    if count > 2:
        log_scales[0] -= 1
        log_scales[1] += 0.5
    rotations = np.tile(np.eye(width), (count, 1, 1)) if rotate else np.zeros((count, 0, 0))
    log_variances = np.log([*[0.8 / count] * count, 0.15])
    params = [log_scales, rotations, log_variances]
    moments = [(np.zeros_like(part), np.zeros_like(part)) for part in params]

    def metrics() -> list[Array]:
        scales = np.exp(log_scales)
        return [
            s[:, None] * r if rotate else np.diag(s) for s, r in zip(scales, rotations, strict=True)
        ]

    def embedded(rows: Array, part: int) -> Array:
        scaled = rows * np.exp(log_scales[part]).astype(np.float32)
        return np.asarray(scaled @ rotations[part].astype(np.float32) if rotate else scaled)

    for step in range(1, steps + 1):
        if step % 8 == 1:
            neighbourhood = embedded(features, count - 1)
        batch = _batch(neighbourhood, settings["batch_rows"], settings["cluster_rows"], random)
        rows, wanted, variances = features[batch], outputs[batch], np.exp(log_variances)
        points = [embedded(rows, part) for part in range(count)]
        decays = [_decay(distances(p, p.T), s) for p, s in zip(points, smooth, strict=True)]
        gram = np.eye(len(batch)) * (variances[-1] + _LEAST_NOISE)
        for variance, (decay, _) in zip(variances, decays, strict=False):
            gram += variance * decay
        factor, _ = lapack.dpotrf(gram, lower=True, overwrite_a=True)
        factor, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
        inverse = (narrow := factor.astype(np.float32)).T @ narrow
        fitted = inverse @ wanted
        # The gradient of the negative log likelihood in each entry of the Gram matrix.
        pull = (inverse - fitted @ fitted.T / wanted.shape[1]) / (2 * len(batch))

        gradients = [np.zeros_like(part) for part in params]
        gradients[2][-1] = variances[-1] * np.trace(pull)
        for part, (decay, gradient) in enumerate(decays):
            gradients[2][part] = variances[part] * np.vdot(pull, decay)
            links = pull * gradient
            np.fill_diagonal(links, 0)
            moved = links @ points[part] - links.sum(axis=1)[:, None] * points[part]
            moved *= 2 * variances[part]
            scaled = rows * np.exp(log_scales[part])
            if rotate:
                gradients[1][part] = scaled.T @ moved
                moved = moved @ rotations[part].T
            gradients[0][part] = (scaled * moved).sum(axis=0)

        # Few rows cannot place many length scales, so a prior holds them together.
        gradients[0] += (
            prior / len(features) * (log_scales - log_scales.mean(axis=1, keepdims=True))
        )
        if rotate:
            gradients[1] += 4 * prior / len(features) * (rotations - np.eye(width))

        rate = 0.2 * min(1, 2 * (1 - step / (steps + 1)))
        for value, gradient, (mean, square), pace in zip(
            params, gradients, moments, (1, 0.2, 1), strict=True
        ):
            mean += 0.3 * (gradient - mean)
            square += 0.1 * (gradient**2 - square)
            value -= (
                pace * rate * mean / (1 - 0.7**step) / (np.sqrt(square / (1 - 0.9**step)) + 2e-4)
            )
        log_variances.clip(-9, 2.5, out=log_variances)

    variances = np.exp(log_variances)
    kernels = [
        Kernel(m, float(v), s) for m, v, s in zip(metrics(), variances, smooth, strict=False)
    ]
    return kernels, float(variances[-1] + _LEAST_NOISE)
