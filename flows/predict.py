"""The batch prediction flow."""

from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger

from lotcast.core.settings import check
from lotcast.operations.batch import Written, predict_to_file
from lotcast.operations.loading import load
from lotcast.tables import ReadOptions
from lotcast.tasks.runner import Tasks


@flow(name="lotcast-predict", persist_result=False)
def predict_flow(
    model: str,
    data: str,
    output: str,
    per_lot: bool = False,
    lot: str | None = None,
    reading: dict[str, Any] | None = None,
    cluster: str | None = None,
    traces: list[str] | None = None,
) -> Written:
    """Write a prediction for every row, or for every lot. `reading` holds the reading keys."""
    options = check(ReadOptions, reading or {}, "`reading`")
    run = Tasks()
    loaded = run.retrying(load)(model)
    written = run.retrying(predict_to_file)(
        loaded,
        data,
        Path(output),
        options,
        per_lot=per_lot,
        lot=lot,
        cluster=cluster,
        traces=traces or (),
    )
    for note in written.notes:
        get_run_logger().warning(note)
    return written
