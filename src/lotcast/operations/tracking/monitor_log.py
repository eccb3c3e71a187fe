"""The MLflow run that records a monitoring."""

import json
from dataclasses import asdict

import pandas as pd

from lotcast.analysis.monitoring.verdict import Verdict
from lotcast.models.model import FittedModel
from lotcast.operations.monitor_result import MonitorResult
from lotcast.operations.tracking.run import open_run
from lotcast.tables import describe_source, to_csv_bytes

#: The experiment for model folders that were never registered.
_UNREGISTERED = "unregistered"


def log_verdict(
    model: FittedModel, data: str, verdict: Verdict, flow_run: str | None = None
) -> MonitorResult:
    """Record a monitoring verdict as an MLflow run, with its metrics and tables."""
    identity = model.identity
    name, version = (identity.name, identity.version) if identity else (None, None)
    tags = {"kind": "monitoring", **({"prefect_flow_run": flow_run} if flow_run else {})}
    metrics: dict[str, float] = {
        "flagged": verdict.flagged,
        "rows": verdict.rows,
        "drifted_columns": len(verdict.drifted_columns),
        "largest_shift": max(column.shift for column in verdict.columns),
    }
    if loss := verdict.loss:
        metrics |= {
            "labelled_rows": loss.rows,
            f"monitored_{loss.metric}": loss.score,
            f"held_out_{loss.metric}": loss.held_out_score,
            "error_ratio": loss.error_ratio,
        }
    with open_run(name or _UNREGISTERED, "monitor", tags) as run:
        params = {"version": version, "data": describe_source(data)}
        run.log(params, metrics, tags={"reason": verdict.reason})
        result = MonitorResult(name, version, run.id, verdict)
        with run.artifacts() as folder:
            (folder / "verdict.json").write_text(json.dumps(result.to_json(), indent=1))
            table = pd.DataFrame(map(asdict, verdict.columns))
            (folder / "columns.csv").write_bytes(to_csv_bytes(table))
    return result
