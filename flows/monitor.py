"""The monitoring flow."""

from dataclasses import replace
from typing import Any

from prefect import flow

from lotcast.analysis.monitoring.retraining import retraining_recipe
from lotcast.core.settings import check
from lotcast.operations.loading import load
from lotcast.operations.monitor_result import MonitorResult
from lotcast.tables import ReadOptions
from lotcast.tasks.monitor import check_drift, record_verdict
from lotcast.tasks.runner import Tasks


@flow(name="lotcast-monitor", persist_result=False)
def monitor_flow(
    model: str,
    data: str,
    retrain: str | None = None,
    reading: dict[str, Any] | None = None,
    traces: list[str] | None = None,
) -> MonitorResult:
    """Check new rows for drift and loss. If they are flagged, train with the recipe `retrain`."""
    run = Tasks()
    loaded = run.retrying(load)(model)
    recipe = None if retrain is None else retraining_recipe(retrain, loaded)
    verdict = run.retrying(check_drift)(
        loaded, data, check(ReadOptions, reading or {}, "`reading`"), traces or []
    )
    result = run(record_verdict)(loaded, data, verdict)
    if recipe is None or not verdict.flagged:
        return result
    from lotcast.flows.train import train_flow

    return replace(result, retrained=train_flow(recipe=retrain, name=recipe.name))
