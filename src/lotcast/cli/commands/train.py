from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lotcast.cli import STARTED, app
from lotcast.cli.options import (
    AsJson,
    BudgetSeconds,
    Cluster,
    Ids,
    Labels,
    Lot,
    Step,
    TargetColumn,
    TraceSources,
    TraceTime,
    reads_tables,
    valued,
)
from lotcast.cli.output import columns, finish, score_line, segment_lines
from lotcast.core.processes import shell_word

if TYPE_CHECKING:
    from lotcast.operations.train_result import TrainResult

_LEADERBOARD_ROWS = 8


@app.command()
@reads_tables
def train(
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A file, folder, glob or database URL.")
    ] = None,
    *,
    target: TargetColumn = None,
    recipe: Annotated[
        str | None, valued("R", "A YAML file or a built-in name.", "--recipe")
    ] = None,
    name: Annotated[str | None, valued("TEXT", "The model's name. Default: the file's.")] = None,
    task: Annotated[str | None, valued("KIND", "classification or regression.")] = None,
    metric: Annotated[
        str | None, valued("NAME", "log_loss, accuracy, f1, roc_auc, rmse, mae or r2.")
    ] = None,
    budget: BudgetSeconds = None,
    seed: Annotated[int | None, valued("N", "The random seed.")] = None,
    learners: Annotated[str | None, valued("LIST", "Such as lightgbm,xgboost,catboost.")] = None,
    ensemble: Annotated[str | None, valued("KIND", "auto, blend, stack or best.")] = None,
    tuning: Annotated[str | None, valued("KIND", "tpe, grid or off.")] = None,
    grades: Annotated[str | None, valued("LIST", "The classes, from worst to best.")] = None,
    positive: Annotated[str | None, valued("CLASS", "For precision and recall.")] = None,
    late: Annotated[list[str] | None, valued("COLS", "Known only after production.")] = None,
    lot: Lot = None,
    time: Annotated[str | None, valued("COL", "The column that orders rows in time.")] = None,
    history: Annotated[
        bool | None, Option("--history/--no-history", help="Use earlier readings as inputs.")
    ] = None,
    lab_delay: Annotated[
        str | None, valued("SPAN", "Use results this old too, such as 2h. Implies --history.")
    ] = None,
    segment: Annotated[
        list[str] | None, valued("COLS", "Tools or products, each with its own history and score.")
    ] = None,
    window: Annotated[str | None, valued("SPAN", "Keep recent rows only: 90d, or 5000.")] = None,
    split: Annotated[str | None, valued("KIND", "auto finds a lot or date column; random.")] = None,
    id: Ids = None,
    traces: TraceSources = None,
    trace_time: TraceTime = None,
    step: Step = None,
    trace_span: Annotated[
        list[str] | None, valued("START,END", "The columns that say when a row's traces run.")
    ] = None,
    trace_window: Annotated[
        list[str] | None, valued("SPAN", "Or how far back from its time they go, such as 2h.")
    ] = None,
    trace_query: Annotated[
        list[str] | None, valued("SQL", "If --traces is a database URL.")
    ] = None,
    ignore: Annotated[list[str] | None, valued("COLS", "Columns to leave out.")] = None,
    keep: Annotated[list[str] | None, valued("COLS", "Features that are no id or leak.")] = None,
    labels: Labels = None,
    holdout: Annotated[float | None, valued("SHARE", "The share of rows for the score.")] = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Train, score and register a model.

    Flags beat the recipe. Lists are comma-separated, and column lists take globs.
    """
    flags = {key: value for key, value in locals().items() if value != []}
    for key in ("recipe", "as_json", "reading"):
        del flags[key]
    from lotcast.operations.servers.connection import warm_up

    warm_up()
    from lotcast.api import run_training
    from lotcast.recipes.recipe import load_recipe
    from lotcast.training.budget import Clock

    result = run_training(load_recipe(recipe, **flags, **reading), Clock(STARTED))
    finish(as_json, result.to_json(), *describe(result), next_step(result))


def describe(result: "TrainResult") -> list[str]:
    """The lines that sum up a training."""
    from lotcast.models.costs import describe_decision

    heaviest = sorted(result.leaderboard, key=lambda row: -row["weight"])[:_LEADERBOARD_ROWS]
    rows = [
        (row["trial"], _features(row["views"]), row["loss"], f"{row['weight']:.0%}")
        for row in result.leaderboard
        if row in heaviest
    ]
    header = ("trial", "features", f"validation {result.leaderboard[0]['metric']}", "weight")
    score = score_line(result.metric, result.score, result.score_interval, result.baseline_score)
    status = "is the champion" if result.promoted else "is not promoted"
    return [
        "",
        columns(header, rows),
        "",
        *segment_lines(result.model.findings.segments, result.metric),
        f"Held-out {score}.",
        *describe_decision(result.model, result.scores),
        result.holds,
        f"{result.name} version {result.version} {status}. {result.reason}",
    ]


def _features(transformers: str) -> str:
    from lotcast.transformers import PLAIN_TRANSFORMERS

    return (
        ", ".join(
            transformer
            for transformer in transformers.split(",")
            if transformer not in PLAIN_TRANSFORMERS
        )
        or "plain"
    )


def next_step(result: "TrainResult") -> str:
    """The command that uses the model just trained."""
    model = result.name if result.promoted else f"{result.name}/{result.version}"
    traces = " --traces NEW_TRACES.csv" * len(result.model.traces)
    return f"Next: lotcast predict {shell_word(model)} NEW_ROWS.csv{traces} -o predictions.csv"
