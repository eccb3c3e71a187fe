"""What a monitoring takes from the registry, and the MLflow run that records it."""

import json
from contextlib import suppress
from dataclasses import asdict

import pandas as pd

from lotcast.errors import UserError
from lotcast.gate.record import Footprint
from lotcast.models.model import Model
from lotcast.monitoring.result import MonitorResult
from lotcast.monitoring.verdict import Verdict
from lotcast.tables import describe_source, to_csv_bytes
from lotcast.tracking import registry
from lotcast.tracking.records import load_record
from lotcast.tracking.run import open_run

#: The experiment for model folders that were never registered.
_UNREGISTERED = "unregistered"


def training_footprint(model: Model) -> Footprint | None:
    """None for a model folder that this registry does not know."""
    if (identity := model.identity) is not None:
        with suppress(UserError):
            version = registry.find_version(f"{identity.name}/{identity.version}")
            if version.run_id == identity.run_id:
                return load_record(version).footprint
    return None


def log_verdict(
    model: Model, data: str, verdict: Verdict, flow_run: str | None = None
) -> MonitorResult:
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
