"""The stages that read and change the model registry."""

from prefect import get_run_logger

from lotcast.core.errors import UserError
from lotcast.models.model import FittedModel, Identity
from lotcast.operations.faults import is_transient
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.lookup import load_version
from lotcast.operations.tracking.promotion import Promotion, gate_new_version
from lotcast.operations.tracking.records import came_later, load_record, save_record
from lotcast.operations.tracking.run import Run
from lotcast.training.gate.champion_comparison import Champion
from lotcast.training.gate.record import Record
from lotcast.training.ingestion.stages import Prepared


def find_champion(prepared: Prepared) -> Champion | None:
    """Load the version in use, if there is one."""
    problem = prepared.problem
    try:
        version = registry.find_version(problem.name)
        record, model = load_record(version), load_version(f"{problem.name}/{version.version}")
    except UserError as error:
        if is_transient(error.__cause__):
            raise ConnectionError(f"Cannot read the champion. {error.__cause__}") from error
        get_run_logger().info("No champion to compare with. %s", error)
        return None
    later = came_later(problem.digest, record.manifest.digest, registry.versions(problem.name))
    return Champion(str(version.run_id), model, record, has_later_table=not later)


def register(model: FittedModel, record: Record, name: str, run: Run) -> Identity:
    """Register the model as the next version."""
    # First, so that no version is ever without its record.
    save_record(record, run)
    identity = registry.register(model, name, run)
    run.log(tags={"version": identity.version, "mlflow.runName": f"{name} v{identity.version}"})
    return identity


def gate(identity: Identity, needs_approval: bool) -> Promotion:
    """Make the version the champion if it earns that, and else rank it among those that wait."""
    return gate_new_version(identity.name, identity.version, needs_approval)
