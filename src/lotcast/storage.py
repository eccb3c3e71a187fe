"""Fitted objects as data: JSON beside NumPy arrays, never a pickle."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_KEYS: dict[str, dict[str, str]] = {}


def stored(tag: str, /, **keys: str) -> Callable[[Class], Class]:
    """Let a dataclass be saved. Its tag and field names are part of the model format.

    Fields hold JSON values, arrays, other stored objects, and lists or text-keyed dicts of these.

    Args:
        tag: The name of the class in a saved file.
        keys: For a field that has been renamed, the name that it keeps in a saved file.
    """

    def register(cls: Class) -> Class:
        first, second = (f"{c.__module__}.{c.__qualname__}" for c in (_CLASSES.get(tag, cls), cls))
        # A script that is also imported by name defines its classes twice.
        if first != second and not any(name.startswith("__main__.") for name in (first, second)):
            raise UserError(f"{first} and {second} are both stored as {tag!r}. Change your tag.")
        _CLASSES[tag], _TAGS[cls], _KEYS[tag] = cls, tag, keys
        return cls

    return register


def _pack(value: Any, arrays: dict[int, tuple[str, Array]]) -> Any:
    if isinstance(value, np.ndarray):
        name, _ = arrays.setdefault(id(value), (f"a{len(arrays)}", value))
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: _pack(item, arrays) for key, item in value.items()}}
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) not in _TAGS:
        raise UserError(
            f"{type(value).__name__} cannot be saved. Make it a dataclass of arrays and plain "
            "values, and decorate it with lotcast.storage.stored."
        )
    names = [field.name for field in dataclasses.fields(value) if field.init]
    tag = _TAGS[type(value)]
    fields = {_KEYS[tag].get(name, name): _pack(getattr(value, name), arrays) for name in names}
    return {"type": tag, "fields": fields}


def _unpack(packed: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(packed, list):
        return [_unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    if "array" in packed:
        return arrays[packed["array"]]
    if "dict" in packed:
        return {key: _unpack(item, arrays) for key, item in packed["dict"].items()}
    if packed["type"] not in _CLASSES:
        raise UserError(
            f"The model holds a {packed['type']!r}, which this installation does not know. "
            "Install the plug-in or the Lotcast version that trained it."
        )
    names = {key: name for name, key in _KEYS[packed["type"]].items()}
    fields = {names.get(key, key): _unpack(item, arrays) for key, item in packed["fields"].items()}
    return _CLASSES[packed["type"]](**fields)


def write(value: object, stem: Path) -> None:
    """Write STEM.json and STEM.npz."""
    arrays: dict[int, tuple[str, Array]] = {}
    stem.with_suffix(".json").write_text(json.dumps(_pack(value, arrays)), encoding="utf-8")
    np.savez(stem.with_suffix(".npz"), allow_pickle=False, **dict(arrays.values()))


def read(stem: Path) -> Any:
    """Rebuild what `write` saved. The modules of its stored classes must be imported."""
    packed = json.loads(stem.with_suffix(".json").read_bytes())
    with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
        return _unpack(packed, dict(arrays))
