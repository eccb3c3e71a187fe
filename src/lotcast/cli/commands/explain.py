from typing import Annotated, Any

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import (
    AsJson,
    Data,
    Lot,
    ModelRef,
    Out,
    TraceSources,
    read_options,
    reads_tables,
)
from lotcast.cli.output import columns, finish, note
from lotcast.core.errors import counted


@app.command()
@reads_tables
def explain(
    model: ModelRef,
    data: Data,
    *,
    output: Out,
    traces: TraceSources = None,
    per_lot: Annotated[bool, Option("--per-lot", help="One row per lot.")] = False,
    lot: Lot = None,
    label: Annotated[
        str | None, Option("--class", metavar="CLASS", help="The class whose chance to explain.")
    ] = None,
    references: Annotated[
        int | None, Option(metavar="N", help="Rows to compare with. Fewer is faster. Default: 16.")
    ] = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Split each prediction into contributions that add up to it."""
    from lotcast.analysis.inspection.shapley import REFERENCES, Explainer
    from lotcast.models.traces import Traces
    from lotcast.models.wording import percent
    from lotcast.operations.batch import Stream
    from lotcast.operations.loading import load
    from lotcast.tables import check_output, table_format, write_table

    options, inputs = read_options(reading), [data, *(traces or [])]
    check_output(output, inputs)
    table_format(output)
    loaded = load(model)
    explainer = Explainer(loaded, label, REFERENCES if references is None else references)

    stream = Stream(loaded, data, options, most_rows=500, traces=Traces(traces or (), options))
    frames = stream.frames(lot)
    tables = [explainer.lots(frames, lot)] if per_lot or lot else map(explainer.rows, frames)
    rows = write_table(tables, output, inputs=inputs)
    stream.note(explainer.unusual.notes)
    note(*stream.notes)
    drivers = [
        {"columns": driver.columns, "share": driver.share, "direction": driver.direction}
        for driver in explainer.drivers
    ]
    what = counted(rows, "lot" if per_lot or lot else "row")
    shown = [(d.label, percent(d.share), d.direction) for d in explainer.drivers]
    finish(
        as_json,
        {"output": str(output), "rows": rows, "drivers": drivers, "notes": stream.notes},
        columns(("driver", "share", "direction"), shown),
        "",
        f"Wrote {what} to {output}. These are associations, not causes.",
    )
