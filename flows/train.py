"""The training flow."""

from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from lotcast.operations.launch import Launch
from lotcast.operations.result import TrainResult, train_result
from lotcast.recipes.recipe import load_recipe
from lotcast.tasks.compare import log_comparison
from lotcast.tasks.ensemble import post_process, stack_or_blend
from lotcast.tasks.evaluate import evaluate
from lotcast.tasks.gate import compare, gate, meet_champion
from lotcast.tasks.intake import ingest, preprocess, split, validate
from lotcast.tasks.refit import refit, start_refits
from lotcast.tasks.register import register
from lotcast.tasks.report import find_drivers, log_plots, log_report
from lotcast.tasks.track import track_training
from lotcast.tasks.tune import tune_learners


def _run_name() -> str:
    given = flow_run.parameters
    return f"train {given.get('name') or (given.get('settings') or {}).get('name', '')}".strip()


@flow(name="lotcast-train", flow_run_name=_run_name, persist_result=False)
def train_flow(
    data: str | None = None,
    target: str | None = None,
    recipe: str | None = None,
    name: str | None = None,
    budget: float | None = None,
    settings: dict[str, Any] | None = None,
) -> TrainResult:
    """Train, score and register a model. `settings` holds any further recipe keys."""
    if (waiting := Launch.waiting()) is not None:
        return _train(waiting)
    flags = {"data": data, "target": target, "name": name, "budget": budget}
    with Launch(load_recipe(recipe, **flags | (settings or {})), quiet=True) as launch:
        return _train(launch)


def _train(launch: Launch) -> TrainResult:
    ingest(launch)
    validate(launch)
    split(launch)
    preprocess(launch)
    with track_training(launch) as tracking:
        contest = meet_champion(launch)
        searches = tune_learners(launch, tracking, contest.walk)
        choices = post_process(launch, stack_or_blend(launch, searches))
        refits = start_refits(launch, choices, contest.walk)
        evaluation = evaluate(launch, tracking, refits)
        findings = find_drivers(launch, evaluation)
        log_comparison(tracking, choices[-1], evaluation)
        log_plots(tracking, choices[-1], findings)
        compare(tracking, contest, refits, evaluation)
        model = refit(launch, refits, evaluation, findings)
        decision = gate(launch, register(launch, tracking, model))
        log_report(tracking, model, decision.promoted, decision.reason)
    launch.progress.stage("done")
    return train_result(
        model, decision.promoted, decision.reason, searches[-1], launch.progress.timings
    )
