"""XGBoost's trees, read from the typed arrays of its binary JSON model."""

import json
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.trees.conditions import CATEGORY, MISSING_RIGHT, Conditions
from lotcast.trees.forest import Forest, assemble
from lotcast.trees.packing import narrow, starts
from lotcast.trees.structure import Structure

if TYPE_CHECKING:
    from xgboost import Booster

ITEM_TYPES = {b"d": ">f4", b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8"}
LOGIT_LINK = {"binary:logistic", "reg:logistic"}
LOG_LINK = {"count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox"}


def convert(booster: "Booster") -> Forest:
    """The margin of all its trees. Slice the booster first to stop at its best iteration."""
    learner = json.loads(booster.save_config())["learner"]
    model = bytes(booster.save_raw("ubj"))
    if (
        learner["gradient_booster"]["name"] != "gbtree"
        or learner["learner_train_param"]["multi_strategy"] != "one_output_per_tree"
        or b"\x0bweight_drop[" in model
    ):
        raise UserError(
            "Only XGBoost's plain trees can be saved. Leave booster, multi_strategy and the "
            "dropout settings at their defaults."
        )
    left, sizes = _field(model, "left_children")
    right, values, features, default_left, categorical, set_sizes, members = (
        _field(model, name)[0]
        for name in (
            "right_children",
            "split_conditions",
            "split_indices",
            "default_left",
            "split_type",
            "categories_sizes",
            "categories",
        )
    )
    # XGBoost goes right at the threshold itself.
    thresholds = np.nextafter(values.astype(np.float32), np.float32(-np.inf))
    set_nodes = np.flatnonzero(categorical)
    thresholds[set_nodes], set_sizes, members = _smaller_sets(
        features[set_nodes], set_sizes, members
    )
    flipped = (categorical > 0) & (thresholds < np.inf)
    left, right = np.where(flipped, right, left), np.where(flipped, left, right)
    kinds = MISSING_RIGHT * (default_left == flipped) + CATEGORY * categorical
    conditions = Conditions.of(features, kinds, thresholds, set_sizes, members)

    structure, splits, leaves = Structure.of_trees(sizes, left, right)
    bias = _base_margin(learner)
    parallel = int(learner["gradient_booster"]["gbtree_model_param"]["num_parallel_tree"])
    return assemble(
        booster.num_features(),
        structure,
        conditions.take(splits),
        np.arange(len(splits)),
        values[leaves, None],
        bias,
        np.arange(len(sizes)) // parallel % len(bias),
    )


def _field(model: bytes, name: str) -> tuple[Array, Array]:
    """One array of every tree, end to end, and the length of each."""
    header = re.escape(bytes([len(name)]) + name.encode() + b"[$") + b"(.)#L(.{8})"
    parts = [
        np.frombuffer(model, ITEM_TYPES[found[1]], int.from_bytes(found[2]), found.end())
        for found in re.finditer(header, model, re.DOTALL)
    ]
    return np.concatenate(parts or [np.zeros(0, int)]), np.array([len(part) for part in parts], int)


def _smaller_sets(features: Array, sizes: Array, members: Array) -> tuple[Array, Array, Array]:
    """Replace each set that holds most of its feature's codes by the others.

    XGBoost lists even the codes that no row at the node has. Returns for each set the code above
    which all now belong (infinity if it was kept), then the new sizes and members.
    """
    members, filled = narrow(members), sizes > 0
    largest = np.zeros(features.max(initial=0) + 1, np.int64)
    np.maximum.at(largest, features[filled], np.maximum.reduceat(members, starts(sizes)[filled]))
    code_counts = largest[features] + 1
    flipped = 2 * sizes > code_counts
    was_flipped = np.repeat(flipped, sizes)
    firsts = starts(code_counts[flipped])
    absent = np.ones(code_counts[flipped].sum(), bool)
    absent[np.repeat(firsts, sizes[flipped]) + members[was_flipped]] = False

    sizes = np.where(flipped, code_counts - sizes, sizes)
    is_flipped = np.repeat(flipped, sizes)
    smaller = np.empty(len(is_flipped), members.dtype)
    smaller[is_flipped] = np.flatnonzero(absent) - np.repeat(firsts, sizes[flipped])
    smaller[~is_flipped] = members[~was_flipped]
    return np.where(flipped, code_counts - 1, np.inf), sizes, smaller


def _base_margin(learner: dict[str, Any]) -> Array:
    settings, objective = learner["learner_model_param"], learner["objective"]["name"]
    outputs = max(int(settings["num_class"]), int(settings["num_target"]))
    base: Array = np.array(json.loads(settings["base_score"]), np.float32).astype(np.float64)
    if objective in LOGIT_LINK:
        base = np.clip(base, 1e-6, 1 - 1e-6)  # as XGBoost does
        base = np.log(base / (1 - base))
    elif objective in LOG_LINK:
        base = np.log(base)
    return np.broadcast_to(base, outputs)
