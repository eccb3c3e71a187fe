"""Compare the new version with the champion, and decide which of them serves."""

from prefect import get_run_logger

from lotcast.core.errors import UserError
from lotcast.models.model import Identity
from lotcast.operations.launch import Launch
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.promotion import Promotion, gate_new_version
from lotcast.operations.tracking.records import came_later, load_record, save_record
from lotcast.tasks import stage
from lotcast.tasks.track import Tracking
from lotcast.training.evaluation import Evaluation
from lotcast.training.fitting.refit import Refits
from lotcast.training.gate.champion_comparison import Champion, ChampionComparison


@stage
def meet_champion(launch: Launch) -> ChampionComparison:
    prepared = launch.intake.prepared
    problem = prepared.problem
    try:
        version = registry.find_version(problem.name)
        record = load_record(version)
        champion = Champion(str(version.run_id), registry.load_version(version), record)
    except UserError as error:
        get_run_logger().info("No champion to score on the new rows: %s", error)
        return ChampionComparison(prepared)
    later = came_later(problem.digest, record.manifest.digest, registry.versions(problem.name))
    return ChampionComparison(prepared, champion, later)


@stage
def compare(
    tracking: Tracking, contest: ChampionComparison, refits: Refits, evaluation: Evaluation
) -> None:
    """Before registering, so that no version is ever without its record."""
    walked = [(split, pending.result()) for split, pending in refits.walk]
    save_record(contest.record(evaluation, walked), tracking.run)


@stage
def gate(launch: Launch, identity: Identity) -> Promotion:
    needs_approval = launch.intake.recipe.approval == "manual"
    promotion = gate_new_version(identity.name, identity.version, needs_approval)
    get_run_logger().info("Promoted: %s. %s", promotion.promoted, promotion.reason)
    return promotion
