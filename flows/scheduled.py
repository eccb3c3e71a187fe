"""The flows that schedules run. Their parameters are the form in Prefect's UI."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from prefect import Flow, State, flow
from prefect.states import Completed

from lotcast.operations.scheduling.jobs import model_name
from lotcast.operations.workspace.moves import follow_move
from lotcast.recipes.recipe import load_recipe
from lotcast.tasks.endings import verdict_state
from lotcast.tasks.runner import Tasks
from lotcast.tasks.unattended import RETRY_SECONDS, find_unchanged, turn_of, with_retries
from lotcast.training.budget import Clock

Options = dict[str, Any] | None


@flow(name="lotcast-scheduled-training", persist_result=False)
def scheduled_training(
    recipe: str,
    data: str | None = None,
    budget: float | None = None,
    force: bool = False,
    settings: Options = None,
    retry_seconds: float = RETRY_SECONDS,
    workspace: str | None = None,
) -> State[Any]:
    """Retrain a model, unless its data and recipe are unchanged.

    Args:
        recipe: The recipe's file, which is read anew for each run.
        data: Other data than the recipe's.
        budget: Another budget than the recipe's, in seconds.
        force: Train even if nothing has changed.
        settings: Further recipe keys.
        retry_seconds: The wait before the first retry of a transient fault.
        workspace: Where the workspace was when the schedule was made.
    """
    paths = follow_move(workspace, {"recipe": recipe, "data": data})

    def train() -> State[Any]:
        from lotcast.flows.train import prepare_rows, train_and_register
        from lotcast.operations.run_context import open_context

        flags = {"data": paths["data"], "budget": budget} | (settings or {})
        resolved, run = load_recipe(paths["recipe"], **flags), Tasks()
        with open_context(resolved, Clock(), quiet=True) as context:
            prepared = prepare_rows(run, context, resolved)
            with turn_of(prepared.problem.name) as waited:
                context.clock.leave_out(waited)
                if not force and (unchanged := run.retrying(find_unchanged)(prepared)):
                    return unchanged.ending()
                result = train_and_register(run, context, prepared)
        return verdict_state(result.version, result.cause, result.reason)

    return with_retries(train, retry_seconds)


@flow(name="lotcast-scheduled-prediction", persist_result=False)
def scheduled_prediction(
    model: str,
    data: str,
    output: str,
    per_lot: bool = False,
    lot: str | None = None,
    reading: Options = None,
    retry_seconds: float = RETRY_SECONDS,
    workspace: str | None = None,
    timezone: str | None = None,
    traces: list[str] | None = None,
) -> State[Any]:
    """Predict a table into a file.

    Args:
        output: The file to write. {date} and {time} stand for the start of the run.
        timezone: The time zone of {date} and {time}.
    """
    sources = _numbered(traces)
    paths = follow_move(workspace, {"model": model, "data": data, **sources}, {"output": output})
    traces = [paths[key] for key in sources]
    now = datetime.now(ZoneInfo(timezone) if timezone else None)
    file = paths["output"].replace("{date}", f"{now:%Y-%m-%d}").replace("{time}", f"{now:%H%M%S}")

    def predict() -> State[Any]:
        from lotcast.flows.predict import predict_flow

        with turn_of(model_name(model)):
            written = predict_flow.fn(
                paths["model"], paths["data"], file, per_lot, lot, reading, traces=traces
            )
        return Completed(message=f"Wrote {written.rows:,} rows to {written.output}.")

    return with_retries(predict, retry_seconds)


@flow(name="lotcast-scheduled-monitoring", persist_result=False)
def scheduled_monitoring(
    model: str,
    data: str,
    retrain: str | None = None,
    reading: Options = None,
    retry_seconds: float = RETRY_SECONDS,
    workspace: str | None = None,
    traces: list[str] | None = None,
) -> State[Any]:
    """Compare new rows with a model's training data.

    Args:
        retrain: The recipe to train from when there is an alarm.
    """
    sources = _numbered(traces)
    paths = follow_move(workspace, {"model": model, "data": data, "retrain": retrain, **sources})
    traces = [paths[key] for key in sources]

    def monitor() -> State[Any]:
        from lotcast.flows.monitor import monitor_flow

        with turn_of(model_name(model)):
            result = monitor_flow.fn(
                paths["model"], paths["data"], paths["retrain"], reading, traces
            )
        verdict, new = result.verdict, result.retrained
        if new and (ending := verdict_state(new.version, new.cause, new.reason)).is_failed():
            return ending
        return Completed(name="Flagged" if verdict.flagged else "Completed", message=verdict.reason)

    return with_retries(monitor, retry_seconds)


def _numbered(traces: list[str] | None) -> dict[str, str]:
    return {f"traces {number}": source for number, source in enumerate(traces or [])}


JOBS: dict[str, Flow[..., Any]] = {
    "training": scheduled_training,
    "prediction": scheduled_prediction,
    "monitoring": scheduled_monitoring,
}
