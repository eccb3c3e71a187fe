"""Keep the gate's record with a version's run, and read it again."""

from collections.abc import Iterable

from mlflow.entities.model_registry import ModelVersion

from lotcast.operations.tracking import registry
from lotcast.operations.tracking.references import RECORD_FOLDER
from lotcast.operations.tracking.run import Run
from lotcast.training.gate.record import Record, read_record, write_record


def save_record(record: Record, run: Run) -> None:
    """Store the gate's record among a run's artifacts."""
    with run.artifacts(RECORD_FOLDER) as folder:
        write_record(record, folder)


def load_record(version: ModelVersion) -> Record:
    """Read the gate's record of a registered version."""
    identity = registry.identity_of(version)
    with registry.run_folder(identity.run_id, RECORD_FOLDER) as folder:
        return read_record(folder, identity.version)


def came_later(digest: str, other: str, versions: Iterable[ModelVersion]) -> bool:
    """Whether the first table was first trained on after the other. Versions go oldest first."""
    digests = (version.tags.get("data_digest") for version in versions)
    return next((found for found in digests if found in (digest, other)), None) != digest
