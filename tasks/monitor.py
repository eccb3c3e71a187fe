"""Compare new rows with a model's training rows, and record the verdict."""

from prefect.runtime import flow_run

from lotcast.analysis.monitoring.verdict import Verdict, check_rows
from lotcast.models.model import FittedModel
from lotcast.operations.loading import training_manifest
from lotcast.operations.results import MonitorResult
from lotcast.operations.tracking.monitor_log import log_verdict
from lotcast.tables import ReadOptions
from lotcast.tasks import stage


@stage
def compare(model: FittedModel, data: str, options: ReadOptions) -> Verdict:
    return check_rows(model, data, options, manifest=training_manifest(model))


@stage
def record(model: FittedModel, data: str, verdict: Verdict) -> MonitorResult:
    return log_verdict(model, data, verdict, flow_run.id)
