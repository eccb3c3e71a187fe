"""A small neural network. Each number also enters as ramps, which let it draw steps as trees do."""

import itertools
import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.arrays import Array, Matrix, Scores
from lotcast.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.losses import from_margins
from lotcast.storage import stored

_MOST_RAMPS = 240


@stored("ramps")
@dataclass(frozen=True)
class Ramps:
    """Per ramp: a feature, and the stretch between two of its quantiles over which it rises."""

    columns: Array
    middles: Array
    slopes: Array

    @classmethod
    def of(cls, train: Dataset, per_feature: int) -> "Ramps":
        features = train.sample(10_000).features
        per_feature = min(per_feature, _MOST_RAMPS // train.width)
        levels = np.linspace(0, 1, per_feature + 1)
        edges = [np.unique(q) for q in np.quantile(features, levels, axis=0, method="lower").T]
        spans = [
            (c, *span) for c, e in enumerate(edges) if len(e) > 2 for span in itertools.pairwise(e)
        ]
        columns, low, high = np.array(spans, np.float32).reshape(-1, 3).T
        return cls(columns.astype(np.intp), (low + high) / 2, 1 / np.maximum(high - low, 1e-6))

    def extend(self, features: Matrix) -> Matrix:
        ramps = ((features[:, self.columns] - self.middles) * self.slopes).clip(-0.5, 0.5)
        return np.hstack([features, ramps])


@stored("neural network")
@dataclass(frozen=True)
class Network:
    ramps: Ramps
    weights: list[Array]
    biases: list[Array]
    classes: int

    def predict(self, features: Matrix) -> Scores:
        values = self.ramps.extend(features).astype(np.float64)
        for weights, bias in zip(self.weights[:-1], self.biases, strict=False):
            values = np.maximum(values @ weights + bias, 0)
        return from_margins(values @ self.weights[-1] + self.biases[-1], self.classes)


class _Layers:
    """Weights, biases and an input scale as views of one vector, so that Adam is a few calls."""

    def __init__(self, sizes: list[int], inputs: int) -> None:
        shapes = [*itertools.pairwise(sizes), *((size,) for size in sizes[1:]), (inputs,)]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.flat = np.zeros(ends[-1], np.float32)
        parts = [p.reshape(s) for p, s in zip(np.split(self.flat, ends[:-1]), shapes, strict=True)]
        self.weights, self.biases = parts[: len(sizes) - 1], parts[len(sizes) - 1 : -1]
        self.scales = parts[-1]
        self.decayed = self.flat[: ends[len(sizes) - 2]]


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Network:
    random = np.random.default_rng(control.seed)
    ramps = Ramps.of(train, params["ramps"])
    inputs, wanted = ramps.extend(train.features), train.target_matrix
    # A feature and its ramps share one learnt scale, which lets the network ignore a feature.
    source = np.concatenate([np.arange(train.width), ramps.columns])
    sizes = [inputs.shape[1], *[params["width"]] * params["depth"], train.outputs]
    net, slope = _Layers(sizes, train.width), _Layers(sizes, train.width)
    for weights in net.weights[:-1]:
        weights[:] = random.standard_normal(weights.shape) / np.sqrt(len(weights))
    net.scales[:] = 1
    if train.classes:
        shares = np.log(np.bincount(train.target) / len(train))
        net.biases[-1][:] = shares if train.classes > 2 else shares[1] - shares[0]
    mean, square = np.zeros_like(net.flat), np.zeros_like(net.flat)

    size = int(min(np.clip(len(train) // 24, 32, 256), len(train)))
    batches, epochs = len(train) // size, control.rounds or params["epochs"]
    kept = 1 - params["dropout"]
    # One pool of dropout masks, read at random offsets: drawing each anew costs as much as a step.
    masks = (random.random((4 * size, params["width"])) < kept).astype(np.float32) / np.float32(
        kept
    )
    started, step, progress = time.monotonic(), 0, 0.0
    while progress < 1:
        for batch in random.permutation(len(train))[: batches * size].reshape(batches, size):
            step += 1
            # The schedule also follows the clock, so that a fit short of time still settles.
            elapsed = (time.monotonic() - started) / max(control.deadline - started, 0.05)
            if (progress := max(step / (epochs * batches), elapsed)) > 1:
                break
            rows, scales = inputs[batch], net.scales[source][:, None]
            matrices = [net.weights[0] * scales, *net.weights[1:]]
            layers, gates = [rows], []
            for weights, bias in zip(matrices[:-1], net.biases, strict=False):
                values = layers[-1] @ weights + bias
                offset = random.integers(3 * size)
                gates.append((values > 0) * masks[offset : offset + size])
                layers.append(values * gates[-1])
            scores = from_margins(layers[-1] @ matrices[-1] + net.biases[-1], train.classes)
            error = ((scores[:, -train.outputs :] - wanted[batch]) / size).astype(np.float32)
            for layer in reversed(range(len(matrices))):
                np.dot(layers[layer].T, error, out=slope.weights[layer])
                error.sum(axis=0, out=slope.biases[layer])
                if layer:
                    error = np.dot(error, matrices[layer].T) * gates[layer - 1]
            through = np.einsum("ij,ij->i", slope.weights[0], net.weights[0])
            slope.scales[:] = np.bincount(source, through)
            slope.weights[0] *= scales

            rate = params["learning_rate"] * min(progress / 0.1, (1 - progress) / 0.9)
            # The small constants keep dead units' moments out of the slow subnormal range.
            mean += 0.1 * (slope.flat - mean + 1e-20)
            square += 0.02 * (slope.flat * slope.flat - square + 1e-16)
            net.flat -= rate * math.sqrt(1 - 0.98**step) * mean / np.sqrt(square)
            net.decayed *= 1 - rate * params["weight_decay"]
            net.scales -= rate * params["sparsity"] * np.sign(net.scales)

    matrices = [net.weights[0] * net.scales[source][:, None], *net.weights[1:]]
    network = Network(
        ramps, [m.copy() for m in matrices], [b.copy() for b in net.biases], train.classes
    )
    if control.valid is not None:
        control.record(max(round(step / batches), 1), network.predict(control.valid.features))
    return network
