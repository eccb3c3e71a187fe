"""Compare new rows with a model's training rows, and record the verdict."""

from prefect.runtime import flow_run

from lotcast.analysis.monitoring.verdict import Verdict, check_rows
from lotcast.models.model import FittedModel
from lotcast.models.traces import Traces
from lotcast.operations.loading import training_manifest
from lotcast.operations.monitor_result import MonitorResult
from lotcast.operations.tracking.monitor_log import log_verdict
from lotcast.tables import ReadOptions


def check_drift(model: FittedModel, data: str, options: ReadOptions, traces: list[str]) -> Verdict:
    """Compare the rows with the model's training rows."""
    return check_rows(
        model, data, options, manifest=training_manifest(model), traces=Traces(traces, options)
    )


def record_verdict(model: FittedModel, data: str, verdict: Verdict) -> MonitorResult:
    """Log the verdict as an MLflow run."""
    return log_verdict(model, data, verdict, flow_run.id)
