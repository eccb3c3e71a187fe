"""Keep the gate's record with a version's run, and read it again."""

import zipfile
from collections.abc import Iterable

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from lotcast import storage
from lotcast.errors import UserError
from lotcast.gate.record import Record
from lotcast.tracking import registry
from lotcast.tracking.run import Run

_FOLDER = "gate"


def save_record(record: Record, run: Run) -> None:
    with run.artifacts(_FOLDER) as folder:
        storage.write(record, folder / "record")


def load_record(version: ModelVersion) -> Record:
    missing = UserError(f"Version {version.version} has no readable record of its held-out rows.")
    if not version.run_id:
        raise missing
    try:
        with registry.run_folder(version.run_id, _FOLDER) as folder:
            record: Record = storage.read(folder / "record")
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, MlflowException) as error:
        raise missing from error
    return record


def came_later(digest: str, other: str, versions: Iterable[ModelVersion]) -> bool:
    """Whether the first table was first trained on after the other. Versions go oldest first."""
    digests = (version.tags.get("data_digest") for version in versions)
    return next((found for found in digests if found in (digest, other)), None) != digest
