from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import (
    AsJson,
    Data,
    Ids,
    Labels,
    Step,
    TargetColumn,
    TraceSources,
    TraceTime,
    reads_tables,
)
from lotcast.cli.output import finish, note
from lotcast.core.errors import UserError
from lotcast.core.processes import shell_word


@app.command()
@reads_tables
def init(
    data: Data,
    *,
    target: TargetColumn = None,
    labels: Labels = None,
    id: Ids = None,
    traces: TraceSources = None,
    trace_time: TraceTime = None,
    step: Step = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="Default: NAME.yaml.")
    ] = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Write a commented recipe with the roles that Lotcast infers."""
    from lotcast.core.files import atomic_output
    from lotcast.recipes.recipe import load_recipe
    from lotcast.training.ingestion.stages import ingest
    from lotcast.training.pipeline import prepare
    from lotcast.training.recipe_template import commented_recipe

    joining = {"id": id, "traces": traces, "trace_time": trace_time, "step": step}
    recipe = load_recipe(data=data, target=target, labels=labels, **joining, **reading)
    prepared = prepare(ingest(recipe))
    path = output or Path(f"{prepared.problem.name}.yaml")
    if path.exists():
        raise UserError(f"{path} exists already. Choose another name with -o, or remove it.")
    with atomic_output(path) as scratch:
        scratch.write_text(commented_recipe(prepared, path.parent), encoding="utf-8")
    note(*prepared.summary())
    result = {"recipe": str(path), **prepared.problem.resolved_recipe}
    next_step = f"Next: lotcast train --recipe {shell_word(str(path))}"
    finish(as_json, result, f"Wrote {path}.", next_step)
