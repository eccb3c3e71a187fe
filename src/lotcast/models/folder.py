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
from lotcast.models.extensions import extensions_of, import_extensions
from lotcast.models.model import FittedModel, Identity

FORMAT = 1
MANIFEST = "lotcast.json"
IDENTITY = "identity.json"
#: Where an MLflow model keeps the folder.
INSIDE_MLFLOW = Path("data", "model")


def save_model(model: FittedModel, folder: Path) -> None:
    """Write the model to a new or empty folder, whole or not at all."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already. Save the model to a new folder.")
    extensions = extensions_of(model)
    if any(extensions.values()):
        # A plug-in that took a built-in tag must fail now, not when the model is loaded.
        _import_stored_types()
    manifest = {"format": FORMAT, "plugins": list(extensions["learner"]), "extensions": extensions}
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
    """The folder with the manifest: `path` itself, or the one inside an MLflow model."""
    return next((p for p in (path, path / INSIDE_MLFLOW) if (p / MANIFEST).is_file()), None)


def load_model(path: Path, identity: Identity | None = None) -> FittedModel:
    """Load a saved model. A given `identity` replaces the one that the folder holds."""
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
        faults = _import_stored_types()
        import_extensions(
            manifest.get("extensions") or {"learner": dict.fromkeys(manifest["plugins"])}
        )
        try:
            model = storage.read(folder / "model")
        except UserError as error:
            raise UserError(" ".join([str(error), *faults])) from error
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


def _import_stored_types() -> list[str]:
    """Returns a sentence on each module that is broken, which matters only if the model uses it."""
    faults = []
    for package in (lotcast.learners, lotcast.transformers):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            try:
                importlib.import_module(module.name)
            except UserError:
                raise
            except Exception as error:
                faults.append(f"{module.name} cannot be imported ({error!r}).")
    return faults
