"""scikit-learn's decision trees, alone or from any of its ensembles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError
from lotcast.trees.conditions import MISSING_RIGHT, Conditions
from lotcast.trees.forest import Forest, assemble
from lotcast.trees.structure import Structure

#: Trees are read a few at a time, which keeps the temporary arrays small and in the cache.
BATCH_NODES = 50_000


def convert(estimators: Sequence[Any], weights: Sequence[float] | None = None) -> Forest:
    """The weighted sum of the trees, by default their mean. Classifiers give class fractions."""
    trees = [estimator.tree_ for estimator in estimators]
    shapes = {(tree.n_features, *tree.value.shape[1:]) for tree in trees}
    if len(shapes) != 1 or (weights is not None and len(weights) != len(trees)):
        raise UserError("Pass trees with the same features and outputs, and one weight for each.")
    factors = np.full(len(trees), 1 / len(trees)) if weights is None else np.array(weights, float)

    # A target's mean would cost float32 leaves their precision, so it moves to the bias.
    centre = trees[0].value[0].ravel() * (not hasattr(estimators[0], "classes_"))
    together = 1 + BATCH_NODES // trees[0].node_count
    batches = [trees[first : first + together] for first in range(0, len(trees), together)]
    structures, conditions, leaves = zip(*(_read(batch, centre) for batch in batches), strict=True)
    return assemble(
        int(trees[0].n_features),
        Structure.joined(structures),
        Conditions.joined(conditions),
        np.arange(sum(map(len, conditions))),
        np.concatenate(leaves),
        centre * factors.sum(),
        tree_weights=factors,
    )


def leaf_values(estimator: Any, features: Matrix) -> Array:
    """The values of the leaves that the rows reach in one fitted tree, as rows by outputs."""
    leaves = estimator.apply(features, check_input=False)
    return np.asarray(estimator.tree_.value.reshape(estimator.tree_.node_count, -1)[leaves])


def _read(trees: Sequence[Any], centre: Array) -> tuple[Structure, Conditions, Array]:
    def field(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes = np.array([tree.node_count for tree in trees])
    structure, splits, leaves = Structure.of_trees(
        sizes, field("children_left"), field("children_right")
    )
    kinds = MISSING_RIGHT * (field("missing_go_to_left")[splits] == 0)
    conditions = Conditions.of(field("feature")[splits], kinds, field("threshold")[splits])
    values = field("value").take(leaves, axis=0).reshape(len(leaves), -1) - centre
    return structure, conditions, values.astype(np.float32)
