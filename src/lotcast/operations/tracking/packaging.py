"""Wrap a model as an ordinary MLflow model, which loads with or without Lotcast installed."""

import tempfile
import warnings
import zipfile
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import AnyType

from lotcast.models.extensions import extra_requirements
from lotcast.models.folder import INSIDE_MLFLOW, save_model
from lotcast.models.model import FittedModel
from lotcast.models.traces import inline_columns

#: What predicting needs. No booster is among them: their trees are saved as arrays.
_REQUIREMENTS = (
    "charset-normalizer",
    "llvmlite",
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "psutil",
    "pyarrow",
    "pydantic",
    "pyyaml",
    "scipy",
    "threadpoolctl",
)


def _signature(model: FittedModel) -> ModelSignature:
    # MLflow's number types each refuse some valid column, such as integers with a missing value.
    # The model checks the types, and names the columns that are missing.
    roles = model.roles
    results = model.history.reader.results if model.history else {}
    named = [*roles.ids, *model.given_kinds, roles.lot, roles.time, *results]
    named += inline_columns(model.traces)
    names = dict.fromkeys(
        filter(None, [*named, *model.card.conventions.get("clocks", {}).values()])
    )
    # MLflow drops the column 3 of a frame if only "3" is named. It takes 0 only in first place.
    numbered: list[Any] = sorted({int(name) for name in names if name.isdecimal()})
    inputs = [ColSpec(AnyType(), name, required=False) for name in [*numbered, *names]]
    numbers = model.noise.column_names if model.noise else [f"p_{c}" for c in model.target.classes]
    outputs = [
        ColSpec(AnyType() if model.target.classes else DataType.double, "prediction"),
        *(ColSpec(DataType.double, name) for name in numbers),
        ColSpec(DataType.long, "model_version"),
        ColSpec(DataType.string, "unusual_reason", required=False),
        ColSpec(DataType.boolean, "unusual"),
    ]
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)))


def _bundle_source(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        for package in ("lotcast", "lotcast.conf"):
            root = Path(import_module(package).__path__[0])
            for file in [*root.rglob("*.py"), *root.rglob("*.yaml")]:
                inside = file.relative_to(root)
                if inside.parts[0] not in ("conf", "flows", "tasks"):
                    bundle.write(file, Path(*package.split("."), inside))


def write_mlflow_model(model: FittedModel, path: Path) -> None:
    """Write a pyfunc model with its signature, pinned requirements and Lotcast's source."""
    pins = {f"{name}=={metadata.version(name)}" for name in _REQUIREMENTS}
    loader = Path(__file__).with_name("lotcast_loader.py")
    # MLflow asks for an input example, which would copy the user's rows into the model.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        folder, bundle = Path(scratch, INSIDE_MLFLOW.name), Path(scratch, "lotcast.zip")
        save_model(model, folder)
        _bundle_source(bundle)
        mlflow.pyfunc.save_model(
            path,
            loader_module=loader.stem,
            data_path=folder,
            code_paths=[str(loader), str(bundle)],
            signature=_signature(model),
            pip_requirements=sorted(pins | extra_requirements(model)),
            # Or else MLflow copies the lock file of whatever project the user works in.
            uv_project_path=scratch,
        )
