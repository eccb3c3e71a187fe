from typing import Annotated, Any

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import (
    AsJson,
    Cluster,
    Data,
    Lot,
    ModelRef,
    Out,
    TraceSources,
    read_options,
    reads_tables,
    valued,
)
from lotcast.cli.output import finish, note
from lotcast.core.errors import counted


@app.command()
@reads_tables
def predict(
    model: ModelRef,
    data: Data,
    *,
    output: Out,
    traces: TraceSources = None,
    per_lot: Annotated[
        bool, Option("--per-lot", help="Write one row per lot. --lot implies it.")
    ] = False,
    lot: Lot = None,
    measurements: Annotated[
        bool, Option("--measurements", help="Add each late measurement's expected value and range.")
    ] = False,
    since: Annotated[str | None, valued("TIME", "Answer only the rows from this time on.")] = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Write a prediction for every row, or rates for every lot."""
    from lotcast.tables import check_output, table_format

    options = read_options(reading)
    check_output(output, [data, *(traces or [])])
    table_format(output)
    from lotcast.operations.batch import predict_to_file
    from lotcast.operations.loading import load

    written = predict_to_file(
        load(model),
        data,
        output,
        options,
        per_lot=per_lot,
        lot=lot,
        measurements=measurements,
        cluster=cluster,
        since=since,
        traces=traces or (),
    )
    note(*written.notes)
    what = counted(written.rows, "lot" if per_lot or lot else "row")
    finish(as_json, vars(written), f"Wrote {what} to {output}.")
