"""scikit-learn's decision trees, alone or from any of its ensembles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lotcast.errors import UserError
from lotcast.trees.conditions import MISSING_RIGHT, Conditions
from lotcast.trees.forest import Forest, assemble
from lotcast.trees.packing import starts
from lotcast.trees.structure import Structure


def convert(estimators: Sequence[Any], weights: Sequence[float] | None = None) -> Forest:
    """The weighted sum of the trees, by default their mean. Classifiers give class fractions."""
    trees = [estimator.tree_ for estimator in estimators]
    shapes = {(tree.n_features, *tree.value.shape[1:]) for tree in trees}
    if len(shapes) != 1 or (weights is not None and len(weights) != len(trees)):
        raise UserError("Pass trees with the same features and outputs, and one weight for each.")
    factors = np.full(len(trees), 1 / len(trees)) if weights is None else np.array(weights, float)

    sizes = np.array([tree.node_count for tree in trees])
    roots = starts(sizes)
    first = np.repeat(roots, sizes)
    left, right, features, missing_left, thresholds = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in (
            "children_left",
            "children_right",
            "feature",
            "missing_go_to_left",
            "threshold",
        )
    )
    structure, splits, leaves = Structure.of_nodes(
        roots, np.where(left < 0, -1, left + first), right + first
    )
    kinds = MISSING_RIGHT * (missing_left[splits] == 0)

    # A target's mean would cost float32 leaves their precision, so it moves to the bias.
    centre = trees[0].value[0].ravel() * (not hasattr(estimators[0], "classes_"))
    leaves_by_tree = np.split(leaves - first[leaves], starts(structure.leaf_counts)[1:])
    values = [
        (tree.value[nodes].reshape(len(nodes), -1) - centre).astype(np.float32)
        for tree, nodes in zip(trees, leaves_by_tree, strict=True)
    ]
    return assemble(
        int(trees[0].n_features),
        structure,
        Conditions.of(features[splits], kinds, thresholds[splits]),
        np.arange(len(splits)),
        np.concatenate(values),
        centre * factors.sum(),
        tree_weights=factors,
    )
