"""Lotcast's Prefect flows. Each also runs inside a flow of your own."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    # On demand, so that one flow does not load the libraries of the others.
    if name.endswith("_flow"):
        return getattr(importlib.import_module(f"{__name__}.{name.removesuffix('_flow')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
