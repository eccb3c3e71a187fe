"""XGBoost's trees, read from the typed arrays of its binary JSON model."""

import json
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from lotcast.arrays import Array
from lotcast.errors import UserError
from lotcast.trees.conditions import CATEGORY, MISSING_RIGHT, Conditions
from lotcast.trees.forest import Forest, assemble
from lotcast.trees.packing import starts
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
    roots = starts(sizes)
    first = np.repeat(roots, sizes)
    structure, splits, leaves = Structure.of_nodes(
        roots, np.where(left < 0, -1, left + first), right + first
    )
    kinds = MISSING_RIGHT * (default_left == 0) + CATEGORY * categorical
    # XGBoost goes right at the threshold itself.
    thresholds = np.nextafter(values.astype(np.float32), np.float32(-np.inf))
    # Pruned nodes keep a feature number that is out of range.
    features = np.where(features < booster.num_features(), features, 0)
    conditions = Conditions.of(features, kinds, thresholds, set_sizes, members).take(splits)
    bias = _base_margin(learner)
    parallel = int(learner["gradient_booster"]["gbtree_model_param"]["num_parallel_tree"])
    return assemble(
        booster.num_features(),
        structure,
        conditions,
        np.arange(len(splits)),
        values[leaves, None],
        bias,
        np.arange(len(roots)) // parallel % len(bias),
    )


def _field(model: bytes, name: str) -> tuple[Array, Array]:
    """One array of every tree, end to end, and the length of each."""
    header = re.escape(bytes([len(name)]) + name.encode() + b"[$") + b"(.)#L(.{8})"
    parts = [
        np.frombuffer(model, ITEM_TYPES[found[1]], int.from_bytes(found[2]), found.end())
        for found in re.finditer(header, model, re.DOTALL)
    ]
    return np.concatenate(parts or [np.zeros(0, int)]), np.array([len(part) for part in parts], int)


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
