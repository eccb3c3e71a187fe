"""The training flow. `lotcast.training.pipeline` holds the order of the stages in its middle."""

from contextlib import ExitStack, suppress
from typing import Any, cast

import httpx
import pandas as pd
from prefect import State, flow
from prefect.exceptions import FailedRun
from prefect.runtime import flow_run
from prefect.states import Completed

from lotcast.operations.run_context import ingest_stage, open_context, spread_over_workers
from lotcast.operations.train_result import TrainResult, train_result
from lotcast.recipes.recipe import Recipe, load_recipe
from lotcast.tasks.artifacts import live_progress, publish_summary
from lotcast.tasks.endings import ending_of, verdict_state
from lotcast.tasks.registry import find_champion, gate, register
from lotcast.tasks.runner import Tasks
from lotcast.tasks.tracking import log_report, log_results, start_mlflow_run
from lotcast.training.budget import Clock
from lotcast.training.context import RunContext
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.pipeline import prepare, train_model


def prepare_rows(
    run: Tasks, context: RunContext, recipe: Recipe, frame: pd.DataFrame | None = None
) -> Prepared:
    """The first half of the flow: ingest, validate, split and preprocess."""
    ingest = run.retrying(ingest_stage(context))
    prepared = prepare(ingest(recipe, frame), context.scratch, run)
    context.progress.seconds = prepared.problem.budget_seconds
    context.progress.note(*prepared.summary())
    return prepared


def train_and_register(run: Tasks, context: RunContext, prepared: Prepared) -> TrainResult:
    """The second half: tune, combine, score, register and gate."""
    problem = prepared.problem
    with live_progress(context.progress), ExitStack() as training:
        context = training.enter_context(spread_over_workers(context, prepared))
        tracking = run.retrying(start_mlflow_run)(prepared, training)
        champion = run.retrying(find_champion)(prepared)
        trained = train_model(
            prepared, context, champion, tracking.journal, tracking.trials.add, run
        )
        model = trained.model
        context.progress.stage("registering")
        run.retrying(log_results)(model, trained.evaluation, tracking)
        identity = run.retrying(register)(model, trained.record, problem.name, tracking.run)
        promotion = run.retrying(gate)(identity, problem.recipe.approval == "manual")
        run.retrying(log_report)(model, promotion, tracking.run)
        # The model is safe by now, whatever has become of Prefect's server.
        with suppress(httpx.HTTPError):
            run(publish_summary)(model, promotion, tracking.run)
        context.progress.stage("done")
    return train_result(trained, promotion.cause, promotion.reason, context.progress.timings)


def _run_name() -> str:
    given = flow_run.parameters
    return f"train {given.get('name') or (given.get('settings') or {}).get('name', '')}".strip()


_training_flow = flow(name="lotcast-train", flow_run_name=_run_name, persist_result=False)


@_training_flow
def train_flow(
    data: str | None = None,
    target: str | None = None,
    recipe: str | None = None,
    name: str | None = None,
    budget: float | None = None,
    settings: dict[str, Any] | None = None,
) -> TrainResult:
    """Train, score and register a model.

    Args:
        data: A file, folder, glob or database URL.
        target: The column to predict.
        recipe: A recipe's file, or the name of a built-in one.
        name: The model's name in the registry.
        budget: The most seconds that the training may take.
        settings: Any further recipe keys.

    Example:
        >>> train_flow("parts.csv", target="grade", settings={"lot": "batch"}).promoted
    """
    flags = {"data": data, "target": target, "name": name, "budget": budget}

    def train() -> State[Any]:
        resolved, run = load_recipe(recipe, **flags | (settings or {})), Tasks()
        with open_context(resolved, Clock(), quiet=True) as context:
            result = train_and_register(run, context, prepare_rows(run, context, resolved))
        ending = verdict_state(result.version, result.cause, result.reason)
        # A failed state would raise an error in the calling flow, in place of the result.
        return Completed(name=ending.name, message=ending.message, data=result)

    # Prefect hands the caller the state's data.
    return cast(TrainResult, ending_of(train))


def train_in_flow(context: RunContext, recipe: Recipe, frame: pd.DataFrame | None) -> TrainResult:
    """The same flow, for a caller that holds what no flow parameter can: workers and a frame."""
    results: list[TrainResult] = []

    def job() -> State[Any]:
        run = Tasks()
        result = train_and_register(run, context, prepare_rows(run, context, recipe, frame))
        results.append(result)
        return verdict_state(result.version, result.cause, result.reason)

    @_training_flow
    def train(name: str, settings: dict[str, Any]) -> State[Any]:
        """Train, score and register a model. The parameters are for the record."""
        return ending_of(job)

    settings = recipe.model_dump(mode="json", exclude_defaults=True)
    # A version that is held back fails the flow run, but for the caller it is a result.
    with suppress(FailedRun):
        train(recipe.model_name(recipe.target or "model"), settings)
    return results[0]
