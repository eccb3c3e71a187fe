"""Open a model by whatever the user calls it."""

from contextlib import suppress
from pathlib import Path

from lotcast.analysis.model import Model
from lotcast.core.errors import UserError
from lotcast.models.folder import find_model_folder, load_model
from lotcast.models.model import FittedModel
from lotcast.operations.tracking.lookup import load_version, version_files
from lotcast.operations.tracking.references import RECORD_FOLDER
from lotcast.training.gate.record import TrainingManifest, read_record


def names_folder(model: str | Path) -> bool:
    """Whether `model` means a model folder rather than a name in the registry."""
    path = Path(model).expanduser()
    is_path = isinstance(model, Path) or path.is_absolute() or str(model).startswith(".")
    return is_path or find_model_folder(path) is not None


def load(model: str | Path) -> Model:
    """Load a trained model from the registry or from a folder.

    Args:
        model: NAME for its champion, NAME@alias, NAME/3 for a version, or a model folder.

    Example:
        >>> lotcast.load("line@champion").predict("planned.csv")
    """
    if names_folder(model):
        return Model.of(load_model(Path(model).expanduser()))
    return Model.of(load_version(str(model)))


def training_manifest(model: FittedModel) -> TrainingManifest | None:
    """Which rows the model learnt from. None for a model folder that the registry does not know."""
    if (identity := model.identity) is not None:
        reference = f"{identity.name}/{identity.version}"
        with suppress(UserError), version_files(reference, RECORD_FOLDER) as (found, folder):
            if found == identity:
                return read_record(folder, identity.version).manifest
    return None
