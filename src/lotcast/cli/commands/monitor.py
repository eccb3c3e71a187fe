from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lotcast.cli import app
from lotcast.cli.commands import train
from lotcast.cli.options import (
    AsJson,
    Data,
    Labels,
    ModelRef,
    TraceSources,
    read_options,
    reads_tables,
)
from lotcast.cli.output import columns, finish, note
from lotcast.core.errors import counted

if TYPE_CHECKING:
    from lotcast.analysis.monitoring.verdict import Verdict

_FEWEST_SHOWN, _MOST_SHOWN = 5, 30


@app.command()
@reads_tables
def monitor(
    model: ModelRef,
    data: Data,
    *,
    retrain: Annotated[
        str | None, Option(metavar="RECIPE", help="Train with this recipe if the rows are flagged.")
    ] = None,
    labels: Labels = None,
    traces: TraceSources = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Check new rows for drift, and the loss where they have labels.

    The exit status is 0 whether or not the rows are flagged.
    """
    from lotcast.analysis.monitoring.retraining import retraining_recipe
    from lotcast.analysis.monitoring.verdict import check_rows
    from lotcast.models.traces import Traces
    from lotcast.operations.loading import load, training_manifest
    from lotcast.operations.tracking.monitor_log import log_verdict

    loaded = load(model)
    recipe = None if retrain is None else retraining_recipe(retrain, loaded)
    options, manifest = read_options(reading), training_manifest(loaded)
    verdict = check_rows(loaded, data, options, labels, manifest, Traces(traces or (), options))
    result = log_verdict(loaded, data, verdict)
    note(*verdict.notes)
    lines = _describe(verdict)
    if recipe is not None and verdict.flagged:
        from lotcast.api import run_training
        from lotcast.training.budget import Clock

        note(f"{lines[-1]} Retraining with {retrain}.")
        retrained = run_training(recipe, Clock())
        result = replace(result, retrained=retrained)
        lines += train.describe(retrained)
    finish(as_json, result.to_json(), *lines)


def _describe(verdict: "Verdict") -> list[str]:
    shown = verdict.columns[: min(max(len(verdict.drifted_columns), _FEWEST_SHOWN), _MOST_SHOWN)]
    rows = [
        (c.column, "yes" if c.drifted else "no", f"{c.shift:.0%}", f"{c.outside:.0%}", c.change)
        for c in shown
    ]
    lines = [columns(("column", "drifted", "shift", "outside", "change"), rows)]
    if more := len(verdict.columns) - len(shown):
        lines.append(f"and {more:,} more, which --json lists")
    status = "Flagged" if verdict.flagged else "Not flagged"
    return [*lines, "", f"{status}, on {counted(verdict.rows, 'row')}. {verdict.reason}"]
