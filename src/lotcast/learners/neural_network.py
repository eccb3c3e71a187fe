"""A small neural network. Each number also enters as ramps, which let it draw steps as trees do."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.metrics.losses import from_margins
from lotcast.storage import stored

_MOST_RAMPS = 240


@stored("ramps")
@dataclass(frozen=True)
class Ramps:
    """Piecewise-linear encoding: each ramp rises between two quantiles of a feature."""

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
    """A fitted multilayer perceptron with ReLU activations."""

    ramps: Ramps
    weights: list[Array]
    biases: list[Array]
    classes: int

    def predict(self, features: Matrix) -> Predictions:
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


class _Trainer:
    """AdamW at a steady rate. The running average of the weights is the model, so it can stop
    after any epoch."""

    def __init__(self, train: Dataset, params: dict[str, Any], seed: int) -> None:
        self._params, self._classes = params, train.classes
        self._random = random = np.random.default_rng(seed)
        self._ramps = Ramps.of(train, params["ramps"])
        self._inputs, self._wanted = self._ramps.extend(train.features), train.target_matrix
        # A feature and its ramps share one learnt scale, which lets the network ignore it.
        self._source = np.concatenate([np.arange(train.width), self._ramps.columns])
        sizes = [len(self._source), *[params["width"]] * params["depth"], train.outputs]
        self._net, self._gradient, self._average = (_Layers(sizes, train.width) for _ in range(3))
        for weights in self._net.weights[:-1]:
            weights[:] = random.standard_normal(weights.shape) / np.sqrt(len(weights))
        self._net.scales[:] = 1
        if train.classes:
            shares = np.log(np.bincount(train.target) / len(train))
            self._net.biases[-1][:] = shares if train.classes > 2 else shares[1] - shares[0]
        self._mean, self._square = np.zeros_like(self._net.flat), np.zeros_like(self._net.flat)
        self._size = int(min(np.clip(len(train) // 16, 32, 256), len(train)))
        self._steps = 0
        # One pool of dropout masks, read at random offsets: drawing each costs as much as a step.
        kept = np.float32(1 - params["dropout"])
        self._masks = (random.random((4 * self._size, params["width"])) < kept) / kept

    def epoch(self) -> None:
        batches = len(self._inputs) // self._size
        order = self._random.permutation(len(self._inputs))[: batches * self._size]
        for batch in order.reshape(batches, self._size):
            self._find_gradient(self._inputs[batch], self._wanted[batch])
            self._step()

    def _find_gradient(self, rows: Matrix, wanted: Matrix) -> None:
        net, gradient, scales = self._net, self._gradient, self._net.scales[self._source][:, None]
        matrices = [net.weights[0] * scales, *net.weights[1:]]
        layers, gates = [rows], []
        for weights, bias in zip(matrices[:-1], net.biases, strict=False):
            values = layers[-1] @ weights + bias
            offset = self._random.integers(3 * self._size)
            gates.append((values > 0) * self._masks[offset : offset + self._size])
            layers.append(values * gates[-1])
        predicted = from_margins(layers[-1] @ matrices[-1] + net.biases[-1], self._classes)
        error = ((predicted[:, -wanted.shape[1] :] - wanted) / self._size).astype(np.float32)
        # Tiny numbers would lead into the slow subnormal range, here and in the moments.
        error[np.abs(error) < 1e-10] = 0
        for layer in reversed(range(len(matrices))):
            np.dot(layers[layer].T, error, out=gradient.weights[layer])
            error.sum(axis=0, out=gradient.biases[layer])
            if layer:
                error = np.dot(error, matrices[layer].T) * gates[layer - 1]
        through = np.einsum("ij,ij->i", gradient.weights[0], net.weights[0])
        gradient.scales[:] = np.bincount(self._source, through)
        gradient.weights[0] *= scales

    def _step(self) -> None:
        self._steps += 1
        net, gradient, params = self._net, self._gradient.flat, self._params
        rate = params["learning_rate"] * min(self._steps / 20, 1)
        self._mean += 0.1 * (gradient - self._mean + 1e-20)
        self._square += 0.02 * (gradient * gradient - self._square + 1e-16)
        net.flat -= rate * math.sqrt(1 - 0.98**self._steps) * self._mean / np.sqrt(self._square)
        net.decayed *= 1 - rate * params["weight_decay"]
        net.scales -= rate * params["sparsity"] * np.sign(net.scales)
        self._average.flat += min(8 / self._steps, 1) * (net.flat - self._average.flat)

    def network(self) -> Network:
        average = self._average
        first = average.weights[0] * average.scales[self._source][:, None]
        weights = [first, *(matrix.copy() for matrix in average.weights[1:])]
        return Network(self._ramps, weights, [b.copy() for b in average.biases], self._classes)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Network:
    """Train with AdamW and dropout, stopping early on the validation rows if there are any."""
    trainer = _Trainer(train, params, control.seed)

    def predict_valid() -> Predictions:
        assert control.valid is not None
        return trainer.network().predict(control.valid.features)

    for _ in control.each_round(predict_valid, params["epochs"], patience=7, stride=2):
        trainer.epoch()
    return trainer.network()
