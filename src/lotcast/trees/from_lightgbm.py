"""LightGBM's trees, read from its text model one field at a time."""

import re
from typing import TYPE_CHECKING

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.trees.conditions import (
    CATEGORY,
    MISSING_RIGHT,
    NEAR_ZERO,
    ZERO_IS_MISSING,
    Conditions,
)
from lotcast.trees.forest import Forest, assemble
from lotcast.trees.packing import starts
from lotcast.trees.structure import Structure

if TYPE_CHECKING:
    from lightgbm import Booster

# `decision_type` is two flags, then what counts as missing.
CATEGORICAL, DEFAULT_LEFT = 1, 2
MISSING_NONE, MISSING_ZERO = 0, 1


def convert(booster: "Booster") -> Forest:
    """The raw score, up to the best iteration if the booster has one."""
    text = booster.model_to_string()
    if "\nis_linear=1" in text:
        raise UserError("LightGBM's linear trees cannot be saved. Turn linear_tree off.")
    leaf_counts = _field(text, "num_leaves")
    split_counts, first_leaves = leaf_counts - 1, starts(leaf_counts)
    trees, splits = len(leaf_counts), split_counts.sum()
    conditions = _conditions(text)

    # As nodes, all the splits come first and then all the leaves.
    first_split = np.repeat(starts(split_counts), split_counts)
    first_leaf = np.repeat(splits + first_leaves, split_counts)
    children = np.stack([_field(text, "left_child"), _field(text, "right_child")])
    children = np.where(children >= 0, first_split + children, first_leaf + ~children)
    # LightGBM sends a set's members left.
    left, right = np.where(conditions.categorical, children[::-1], children)
    structure, split_nodes, leaf_nodes = Structure.of_nodes(
        np.where(split_counts > 0, starts(split_counts), splits + first_leaves),
        np.append(left, np.full(leaf_counts.sum(), -1)),
        right,
    )

    outputs = booster.num_model_per_iteration()
    tree_outputs = np.arange(trees) % outputs
    weights = np.full(trees, outputs / trees if "\naverage_output\n" in text else 1.0)
    values = _field(text, "leaf_value", np.float64)
    # Leaves can include the target's mean, which float32 would round. It moves to the bias.
    offsets = values[first_leaves]
    values -= np.repeat(offsets, leaf_counts)
    return assemble(
        booster.num_feature(),
        structure,
        conditions,
        split_nodes,
        values[leaf_nodes - splits, None],
        np.bincount(tree_outputs, weights * offsets, minlength=outputs),
        tree_outputs,
        weights,
    )


def _field(text: str, name: str, dtype: type = np.int64) -> Array:
    """One field of every tree, end to end."""
    return np.fromstring(" ".join(re.findall(f"\n{name}=(.+)", text)), dtype, sep=" ")


def _conditions(text: str) -> Conditions:
    decisions, thresholds = _field(text, "decision_type"), _field(text, "threshold", np.float64)
    missing = decisions >> 2
    right = np.where(missing == MISSING_NONE, thresholds < 0, decisions & DEFAULT_LEFT == 0)
    kinds = MISSING_RIGHT * right + ZERO_IS_MISSING * (missing == MISSING_ZERO)
    categorical = decisions & CATEGORICAL > 0
    kinds[categorical], thresholds[categorical] = CATEGORY, np.inf
    # LightGBM reads -NEAR_ZERO as zero, so that value lies above the threshold that equals it.
    thresholds[thresholds == -NEAR_ZERO] = np.nextafter(-NEAR_ZERO, -1)
    return Conditions.of(_field(text, "split_feature"), kinds, thresholds, *_sets(text))


def _sets(text: str) -> tuple[Array, Array]:
    """Sizes and members, from bit sets of 32-bit words that are listed in the splits' order."""
    # Each tree's boundaries start again from zero.
    word_counts = np.diff(_field(text, "cat_boundaries"))
    first_words = starts(word_counts[word_counts > 0])
    words = _field(text, "cat_threshold").astype("<u4")
    filled = np.flatnonzero(words)
    bits = np.flatnonzero(np.unpackbits(words[filled].view(np.uint8), bitorder="little"))
    places = filled[bits // 32]
    sets = np.searchsorted(first_words, places, side="right") - 1
    members = 32 * (places - first_words[sets]) + bits % 32
    return np.bincount(sets, minlength=len(first_words)), members
