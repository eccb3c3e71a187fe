"""CatBoost's symmetric trees.

Splits are read from its binary model, a FlatBuffer. The JSON export spells out every leaf, which
can take as long as the fit.
"""

import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.trees.conditions import MISSING_RIGHT, Conditions
from lotcast.trees.forest import Forest, assemble
from lotcast.trees.structure import Structure

HEADER_BYTES = 8
# Field numbers in CatBoost's model.fbs and features.fbs.
MODEL_TREES = 1
DIMENSION, TREE_SPLITS, TREE_SIZES, FLOAT_FEATURES, STEP_NODES = 0, 1, 2, 5, 10
BORDERS, NAN_TREATMENT = 3, 5
NAN_AS_TRUE = 2


@dataclass
class _FlatBufferTable:
    data: bytes
    start: int

    def _read(self, code: str, position: int) -> int:
        return int(struct.unpack_from("<" + code, self.data, position)[0])

    def _position(self, field: int) -> int:
        """Zero for a field that was left at its default."""
        offsets = self.start - self._read("i", self.start)
        entry = 4 + 2 * field
        offset = self._read("H", offsets + entry) if entry < self._read("H", offsets) else 0
        return offset and self.start + offset

    def follow(self, position: int) -> "_FlatBufferTable":
        return _FlatBufferTable(self.data, position + self._read("I", position))

    def number(self, field: int, code: str) -> int:
        position = self._position(field)
        return self._read(code, position) if position else 0

    def table(self, field: int) -> "_FlatBufferTable":
        return self.follow(self._position(field))

    def array(self, field: int, dtype: str) -> Array:
        if not self._position(field):
            return np.zeros(0, dtype)
        start = self.table(field).start
        return np.frombuffer(self.data, dtype, self._read("I", start), start + 4)

    def tables(self, field: int) -> list["_FlatBufferTable"]:
        first = self.table(field).start + 4
        return [self.follow(first + 4 * place) for place in range(len(self.array(field, "<u4")))]


def convert(model: Any) -> Forest:
    """The raw formula value of a fitted CatBoost model."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.cbm")
        model.save_model(str(path))
        trees = _FlatBufferTable(path.read_bytes(), 0).follow(HEADER_BYTES).table(MODEL_TREES)
    features, depths = trees.tables(FLOAT_FEATURES), trees.array(TREE_SIZES, "<i4")
    if len(features) != len(model.feature_names_) or len(trees.array(STEP_NODES, "<u4")):
        raise UserError(
            "Only CatBoost's symmetric trees on numeric features can be saved. Encode categories "
            "as numbers, and leave grow_policy at its default."
        )
    # A split is a position among the borders of all features.
    borders = [feature.array(BORDERS, "<f4") for feature in features]
    counts = [len(some) for some in borders]
    missing_right = [feature.number(NAN_TREATMENT, "b") == NAN_AS_TRUE for feature in features]
    conditions = Conditions.of(
        np.repeat(np.arange(len(features)), counts),
        MISSING_RIGHT * np.repeat(missing_right, counts),
        np.concatenate(borders),
    )
    outputs = trees.number(DIMENSION, "i")
    scale, bias = model.get_scale_and_bias()
    return assemble(
        len(features),
        Structure.of_symmetric(depths),
        conditions,
        trees.array(TREE_SPLITS, "<i4"),
        model.get_leaf_values().reshape(-1, outputs),
        np.broadcast_to(bias, outputs),
        tree_weights=np.full(len(depths), float(scale)),
    )
