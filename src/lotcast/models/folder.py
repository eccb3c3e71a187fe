"""A model on disk: a manifest with the format version, and JSON beside arrays."""

import importlib
import json
import pkgutil
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path

import lotcast.learners
import lotcast.transformers
from lotcast import storage
from lotcast.core.errors import UserError
from lotcast.core.files import atomic
from lotcast.learners import built_in_learners, get_learner
from lotcast.models.model import FittedModel, Identity

FORMAT = 1
MANIFEST = "lotcast.json"
IDENTITY = "identity.json"
#: Where an MLflow model keeps the folder.
INSIDE_MLFLOW = Path("data", "model")


def save_model(model: FittedModel, folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already. Save the model to a new folder.")
    learners = {fits[0].config.learner for fits in model.ensemble.members}
    learners |= {model.card.recipe["stacker"]} - {"pool"}
    manifest = {"format": FORMAT, "plugins": sorted(learners - set(built_in_learners()))}
    with atomic(folder) as scratch:
        scratch.mkdir()
        storage.write(FittedModel.of(model), scratch / "model")
        (scratch / MANIFEST).write_text(json.dumps(manifest | {"crc32": _checksum(scratch)}))
        if model.identity is not None:
            (scratch / IDENTITY).write_text(json.dumps(asdict(model.identity)))


def _checksum(folder: Path) -> int:
    """Of the JSON alone: the arrays' archive has checksums of its own."""
    return zlib.crc32((folder / "model.json").read_bytes())


def find_model_folder(path: Path) -> Path | None:
    return next((p for p in (path, path / INSIDE_MLFLOW) if (p / MANIFEST).is_file()), None)


def load_model(path: Path, identity: Identity | None = None) -> FittedModel:
    """The registry's `identity` beats the one that the folder holds."""
    folder = find_model_folder(path)
    if folder is None:
        raise UserError(f"{path} is no Lotcast model folder: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise UserError(
                f"{path} is in model format {manifest['format']}, and this Lotcast reads up to "
                f"{FORMAT}. Upgrade Lotcast."
            )
        if manifest["format"] < 1 or manifest["crc32"] != _checksum(folder):
            raise ValueError("its checksum differs")
        _register_stored_types(manifest["plugins"])
        model = storage.read(folder / "model")
        if not isinstance(model, FittedModel):
            raise TypeError("it holds no model")
        if identity is None and (folder / IDENTITY).exists():
            identity = Identity(**json.loads((folder / IDENTITY).read_bytes()))
        model.identity = identity
    except UserError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The model in {path} is damaged ({error}). Restore it from a copy, or train again."
        ) from error
    return model


def _register_stored_types(plugins: list[str]) -> None:
    for package in (lotcast.learners, lotcast.transformers):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for plugin in plugins:
        get_learner(plugin)
