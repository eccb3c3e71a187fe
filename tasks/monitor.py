"""Compare new rows with a model's training rows, and record the verdict."""

from prefect.runtime import flow_run

from lotcast.loading import training_footprint
from lotcast.models.model import Model
from lotcast.monitoring.result import MonitorResult
from lotcast.monitoring.verdict import Verdict, check_rows
from lotcast.tables import ReadOptions
from lotcast.tasks import stage
from lotcast.tracking.monitor_log import log_verdict


@stage
def compare(model: Model, data: str, options: ReadOptions) -> Verdict:
    return check_rows(model, data, options, footprint=training_footprint(model))


@stage
def record(model: Model, data: str, verdict: Verdict) -> MonitorResult:
    return log_verdict(model, data, verdict, flow_run.id)
