"""From the settings to all measurements at once: a kernel regression mixed with a forest."""

from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.core.dataset import Dataset
from lotcast.learners import get_spec
from lotcast.learners._kernels import Kernel, learn_kernels
from lotcast.storage import stored
from lotcast.transformers import Transformer, standardize
from lotcast.transformers.standardize import find_knees, moments, unskew
from lotcast.trees import Forest

_PARTS = 10
_MOST_ROWS = 12_000
_BLOCK_ROWS = 2_048
_LARGEST_SCORE = 6.0
_ANCHORS = 320
#: The kernel sees a wider table through this many principal components.
_MOST_DIMENSIONS = 150
_KERNEL = {"kernel": "smooth", "rotate": False, "steps": 24}
#: Measurements missing in the same rows share a solution. Past this many, only the forest serves.
_MOST_MISSING_PATTERNS = 12
_TREES = 50
_MOST_LEAF_VALUES = 8_000
#: Whether a measurement is known is an output too, so faint that it guides no split.
_FAINT = 1e-3


@stored("measurement scale")
@dataclass(frozen=True)
class MeasurementScale:
    """Z-scores, of the logarithm where a measurement is skewed."""

    knees: Array
    centres: Array
    spreads: Array

    @classmethod
    def of(cls, late: Matrix) -> "MeasurementScale":
        sample = late[:: len(late) // 50_000 + 1]
        knees = find_knees(sample)
        return cls(knees, *moments(unskew(sample, knees))[:2])

    def apply(self, late: Matrix) -> Matrix:
        scores = (unskew(late, self.knees) - self.centres) / self.spreads
        return np.asarray(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE), np.float32)

    def undo(self, scores: Array, column: int) -> Array:
        values, knee = scores * self.spreads[column] + self.centres[column], self.knees[column]
        return np.asarray(knee * np.sinh(values) if knee else values)


@stored("kernel basis")
@dataclass(frozen=True)
class Basis:
    """The inputs of a kernel ridge regression on a few anchor rows (Nyström's method)."""

    kernel: Kernel
    anchors: Array

    def of(self, inputs: Matrix) -> Array:
        """The likeness to each anchor, the inputs themselves and a constant."""
        likeness = self.kernel.between(self.kernel.embed(inputs), self.anchors)
        return np.hstack([likeness, inputs, np.ones((len(inputs), 1))], dtype=np.float64)

    def times(self, inputs: Matrix, weights: Array) -> Array:
        starts = range(0, len(inputs), _BLOCK_ROWS)
        return np.concatenate([self.of(inputs[at : at + _BLOCK_ROWS]) @ weights for at in starts])


def _among_known(outputs: Array, incomplete: Array) -> Array:
    """A forest learns missing values as zeros. Dividing by the known share takes them out."""
    count = outputs.shape[1] - len(incomplete)
    means = outputs[:, :count].copy()
    means[:, incomplete] /= 0.98 * outputs[:, count:] / _FAINT + 0.02
    return means


def _components(inputs: Matrix) -> Array | None:
    from sklearn.utils.extmath import randomized_svd

    if inputs.shape[1] <= _MOST_DIMENSIONS:
        return None
    sample = inputs[:: len(inputs) // 2_000 + 1]
    return np.asarray(randomized_svd(sample, _MOST_DIMENSIONS, n_iter=1, random_state=0)[2].T)


def _projected(inputs: Matrix, components: Array | None) -> Matrix:
    if components is None:
        return inputs
    # In double precision, so that rounding to single hides how the product was summed.
    return np.asarray(inputs.astype(np.float64) @ components, np.float32)


@stored("first stage", incomplete="gapped")
@dataclass(frozen=True)
class FirstStage:
    """Predicts the z-scores of the late measurements from the features."""

    inputs: Transformer
    components: Array | None
    basis: Basis
    weights: Array
    forest: Forest
    incomplete: Array
    #: Per measurement, the forest's part in the mix.
    shares: Array

    def predict(self, features: Matrix) -> Matrix:
        inputs = self.inputs.transform(features)
        rough = _among_known(self.forest.predict(inputs), self.incomplete)
        smooth = self.basis.times(_projected(inputs, self.components), self.weights)
        return np.asarray(smooth + self.shares * (rough - smooth), np.float32)


def crossing_parts(train: Dataset, count: int) -> Rows:
    """`random_parts`, but by row where all rows are of one lot."""
    part = train.random_parts(count)
    return part if part.any() else replace(train, groups=None).random_parts(count)


def _kernel_regression(
    inputs: Matrix, scores: Matrix, part: Rows, rows: Rows
) -> tuple[Basis, Array, Array]:
    """Learns from `rows`. Returns the basis, its weights, and every row's cross-fitted values."""
    from scipy.linalg import block_diag

    wanted = np.nan_to_num(scores[rows])
    settings = get_spec("gaussian_process").defaults | _KERNEL
    (kernel,), noise = learn_kernels(inputs[rows], wanted, settings, 0)
    points = np.random.default_rng(0).permutation(np.unique(kernel.embed(inputs[rows]), axis=0))
    basis = Basis(kernel, np.ascontiguousarray(points[:_ANCHORS].T))
    among = kernel.between(points[:_ANCHORS], basis.anchors)
    penalty = noise * block_diag(among, inputs.shape[1] * np.eye(inputs.shape[1]), 1)
    penalty += 1e-4 * np.eye(len(penalty))

    design, known = basis.of(inputs[rows]), ~np.isnan(scores[rows])
    # A few missing values may as well count as the mean.
    known[:, known.mean(axis=0) > 0.97] = True
    patterns: dict[bytes, list[int]] = {}
    for column, mask in enumerate(known.T):
        patterns.setdefault(mask.tobytes(), []).append(column)
    # Per part the weights that never saw it, and last those of all parts.
    weights = np.zeros((part.max() + 2, len(penalty), scores.shape[1]))
    for columns in sorted(patterns.values(), key=len, reverse=True)[:_MOST_MISSING_PATTERNS]:
        masks = [known[:, columns[0]] & (part[rows] == p) for p in range(len(weights))]
        blocks = [(design[mask], wanted[mask][:, columns]) for mask in masks]
        sums = np.array(
            [np.hstack([block.T @ block, block.T @ values]) for block, values in blocks]
        )
        grams, moments = np.split(sums.sum(axis=0) - sums, [len(penalty)], axis=2)
        weights[:, :, columns] = np.linalg.solve(grams + penalty, moments)
    crossed = np.empty(scores.shape)
    for number in np.unique(part):
        crossed[part == number] = basis.times(inputs[part == number], weights[number])
    return basis, weights[-1].copy(), crossed


def _forest(inputs: Matrix, scores: Matrix, part: Rows, rows: Rows) -> tuple[Forest, Array, Array]:
    """Each tree leaves out a few parts, whose rows it then predicts."""
    import sklearn
    from sklearn.tree import ExtraTreeRegressor

    from lotcast.trees.from_sklearn import convert, leaf_values

    incomplete = np.flatnonzero(np.isnan(scores[rows]).any(axis=0))
    wanted = np.hstack(
        [np.nan_to_num(scores[rows]), _FAINT * ~np.isnan(scores[rows][:, incomplete])]
    )
    leaf_rows = max(3, wanted.size // (2 * _MOST_LEAF_VALUES))
    tried = min(0.8, 3 / np.sqrt(inputs.shape[1]))
    count = int(part.max()) + 1
    totals, votes, trees = np.zeros((len(inputs), wanted.shape[1])), np.zeros(len(inputs)), []
    with sklearn.config_context(skip_parameter_validation=True):
        for number in range(_TREES):
            is_out = (part + number) % count < max(count // 3, 1)
            if (used := ~is_out[rows]).any():
                tree = ExtraTreeRegressor(
                    min_samples_leaf=leaf_rows, max_features=tried, random_state=number
                )
                trees.append(tree.fit(inputs[rows[used]], wanted[used], check_input=False))
                totals[is_out] += leaf_values(tree, inputs[is_out])
                votes += is_out
    return convert(trees), incomplete, _among_known(totals / votes.clip(1)[:, None], incomplete)


def fit_first_stage(train: Dataset, scores: Matrix) -> tuple[FirstStage, Matrix]:
    """Fit to the measurements' z-scores. Also returns cross-fitted predictions of them."""
    transformer, standardized = standardize.fit(train)
    inputs, part = standardized.features, crossing_parts(train, _PARTS)
    rows = np.flatnonzero(~np.isnan(scores).all(axis=1))
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    components = _components(inputs)
    narrow = _projected(inputs, components)
    basis, weights, smooth = _kernel_regression(narrow, scores, part % (_PARTS // 2), rows)
    forest, incomplete, rough = _forest(inputs, scores, part, rows)
    missed, apart = np.nan_to_num(scores - smooth), (rough - smooth) * ~np.isnan(scores)
    shares = ((missed * apart).sum(axis=0) / (np.square(apart).sum(axis=0) + 1e-9)).clip(0, 1)
    crossed = np.asarray(smooth + shares * (rough - smooth), np.float32)
    return FirstStage(transformer, components, basis, weights, forest, incomplete, shares), crossed
