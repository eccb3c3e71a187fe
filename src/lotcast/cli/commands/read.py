from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from lotcast.cli import app
from lotcast.cli.options import (
    AsJson,
    Data,
    Ids,
    Step,
    TraceSources,
    TraceTime,
    read_options,
    reads_tables,
    valued,
)
from lotcast.cli.output import columns, finish
from lotcast.core.errors import counted

if TYPE_CHECKING:
    import pandas as pd

_EXAMPLES = 3


@app.command()
@reads_tables
def read(
    data: Data,
    *,
    output: Annotated[
        Path | None, valued("OUT", "Write the clean table to this file.", "--output", "-o")
    ] = None,
    id: Ids = None,
    traces: TraceSources = None,
    trace_time: TraceTime = None,
    step: Step = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Show how a source is read: its rows, each column's kind, range and gaps, and notes."""
    from lotcast.tables import check_output, read_table, table_format, write_table

    options = read_options(reading)
    if output is not None:
        check_output(output, [data, *(traces or [])])
        table_format(output)
    table = read_table(data, options, id_columns=[id] if id else [])
    if traces:
        from lotcast.recipes.recipe import load_recipe
        from lotcast.training.ingestion.stages import Ingested
        from lotcast.training.traces.stage import join_traces

        recipe = load_recipe(id=id, traces=traces, trace_time=trace_time, step=step, **reading)
        table = join_traces(Ingested(recipe, table)).table
    rows, found = len(table.frame), [_describe(values) for _, values in table.frame.items()]
    lines = [
        f"{counted(rows, 'row')} and {counted(len(found), 'column')}.",
        *table.notes,
        "",
        columns(
            ("column", "kind", "missing", "values"),
            ((each["name"], each["kind"], f"{each['missing']:,}", _range(each)) for each in found),
        ),
    ]
    if output is not None:
        write_table([table.frame], output, inputs=[data])
        lines += ["", f"Wrote {counted(rows, 'row')} to {output}."]
    result = {"rows": rows, "columns": found, "notes": table.notes}
    finish(as_json, result | {"output": output and str(output)}, *lines)


def _describe(values: "pd.Series[Any]") -> dict[str, Any]:
    """A column's kind and gaps, with its range or else its commonest values."""
    kind = {"M": "date", "O": "text", "b": "boolean"}.get(values.dtype.kind, "number")
    found = {"name": values.name, "kind": kind, "missing": int(values.isna().sum())}
    if kind in ("text", "boolean") or not values.count():
        counts = values.value_counts()
        return found | {"distinct": len(counts), "commonest": counts.index[:_EXAMPLES].tolist()}
    plain = str if kind == "date" else lambda number: number.item()
    return found | {"min": plain(values.min()), "max": plain(values.max())}


def _range(column: dict[str, Any]) -> str:
    if "min" in column:
        ends = (column["min"], column["max"])
        return " to ".join(f"{end:.7g}" if isinstance(end, float) else str(end) for end in ends)
    examples = ", ".join(repr(str(value)[:30]) for value in column["commonest"])
    more = column["distinct"] - _EXAMPLES
    return f"{examples} and {more:,} more" if more > 0 else examples
