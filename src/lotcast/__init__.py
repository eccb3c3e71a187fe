"""Predict product quality from process data: `lotcast.train(...)`, then `lotcast.load(...)`."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from lotcast.core.errors import UserError
from lotcast.core.resources import save_address_space

if TYPE_CHECKING:
    from lotcast.api import train
    from lotcast.operations.loading import load

__all__ = ["UserError", "load", "train"]
_HOMES = {"load": "lotcast.operations.loading", "train": "lotcast.api"}

# Prefect and MLflow read these when they are imported, and child processes inherit them.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "1")
save_address_space()


def __getattr__(name: str) -> Any:
    # On demand, so that `lotcast --help` loads no data library.
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'lotcast' has no attribute {name!r}")
