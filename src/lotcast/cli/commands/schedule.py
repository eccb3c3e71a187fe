from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lotcast.cli import app
from lotcast.cli.options import AsJson, BudgetSeconds, Lot, TraceSources, reads_tables, valued
from lotcast.cli.output import columns, finish, note
from lotcast.core.errors import UserError

if TYPE_CHECKING:
    from lotcast.operations.scheduling.jobs import ScheduledJob

_NOT_RUNNING = "Nothing is running to pick schedules up. Start `lotcast up` and leave it running."


@app.command()
@reads_tables
def schedule(
    recipe: Annotated[
        str | None, Argument(metavar="[RECIPE]", help="What to train, or the schedule to remove.")
    ] = None,
    *,
    cron: Annotated[str | None, valued("EXPR", "When: '0 2 * * *' is 02:00 each night.")] = None,
    timezone: Annotated[
        str | None, valued("ZONE", "Such as Europe/Berlin. Default: this machine's.")
    ] = None,
    predict: Annotated[str | None, valued("MODEL", "Predict --data into -o instead.")] = None,
    monitor: Annotated[str | None, valued("MODEL", "Check --data for drift instead.")] = None,
    data: Annotated[str | None, valued("DATA", "A file, folder, glob or URL.", "--data")] = None,
    traces: TraceSources = None,
    output: Annotated[
        str | None,
        valued("OUT", "The file to write. May hold {date} and {time}.", "--output", "-o"),
    ] = None,
    per_lot: Annotated[bool, Option("--per-lot", help="Predict one row per lot.")] = False,
    lot: Lot = None,
    retrain: Annotated[str | None, valued("RECIPE", "Train this on a monitor's alarm.")] = None,
    budget: BudgetSeconds = None,
    name: Annotated[str | None, valued("NAME", "The schedule's name.", "--as")] = None,
    show: Annotated[bool, Option("--list", help="List the schedules.")] = False,
    remove: Annotated[bool, Option("--remove", help="Remove the named schedule.")] = False,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Retrain, predict or monitor by the clock, while `lotcast up` runs."""
    if show + remove + (cron is not None) != 1:
        raise UserError("Give one of --cron '0 2 * * *', --list and --remove.")
    if show:
        return _list(as_json)
    if remove:
        return _remove(recipe or name, as_json)
    from lotcast.operations.scheduling import jobs

    assert cron is not None
    flags: dict[str, object] = {
        "--output": output,
        "--per-lot": per_lot,
        "--retrain": retrain,
        "--budget": budget,
    }
    if recipe and not (predict or monitor):
        _only(flags, "--budget")
        given = {key: value for key, value in (("lot", lot), ("traces", traces)) if value}
        job = jobs.training(recipe, data, budget, reading | given)
    elif predict and not (recipe or monitor):
        _only(flags, "--output", "--per-lot")
        job = jobs.prediction(predict, data, output, per_lot, lot, reading, traces or ())
    elif monitor and not (recipe or predict):
        _only(flags | {"--lot": lot}, "--retrain")
        job = jobs.monitoring(monitor, data, retrain, reading, traces or ())
    else:
        raise UserError("Say what to run, with one of RECIPE, --predict MODEL and --monitor MODEL.")
    return _add(job, name, cron, timezone, as_json)


def _only(flags: dict[str, object], *allowed: str) -> None:
    for flag, value in flags.items():
        if value and flag not in allowed:
            raise UserError(f"{flag} has no meaning for this kind of schedule. Leave it out.")


def _finish(as_json: bool, result: dict[str, Any], *lines: str) -> None:
    from lotcast.operations.servers.notice import running_up
    from lotcast.operations.workspace.home import Workspace

    is_running = running_up(Workspace.current()) is not None
    finish(as_json, result | {"running": is_running}, *lines)
    if not is_running:
        note(_NOT_RUNNING)


def _add(
    job: "ScheduledJob", name: str | None, cron: str, timezone: str | None, as_json: bool
) -> None:
    from lotcast.operations.servers.connection import PrefectConnection
    from lotcast.operations.workspace.home import Workspace

    name = job.schedule_name(name)
    from lotcast.operations.scheduling.schedules import add_schedule, timetable

    times, workspace = timetable(cron, timezone), Workspace.current()
    prefect = PrefectConnection(workspace)
    from lotcast.flows.scheduled import JOBS

    zone = {"timezone": times.timezone} if job.kind == "prediction" else {}
    with prefect.open():
        made = add_schedule(
            workspace, name, job.model, JOBS[job.kind], job.parameters | zone, times
        )
    note(*job.notes)
    when = f"at '{made.cron}' ({made.timezone}). The next run is at {made.next_run}"
    _finish(as_json, vars(made), f"Scheduled {made.name!r}: {made.job} of {made.model} {when}.")


def _list(as_json: bool) -> None:
    from lotcast.operations.servers.connection import PrefectConnection, outside_url
    from lotcast.operations.workspace.home import Workspace

    workspace, found = Workspace.current(), []
    if outside_url() or (workspace.prefect_home / "prefect.db").exists():
        with PrefectConnection(workspace).open():
            from lotcast.operations.scheduling.schedules import list_schedules

            found = list_schedules(workspace)
    rows = [
        (s.name, s.job, s.model, s.cron, s.timezone, s.next_run or "paused", s.last_state)
        for s in found
    ]
    table = columns(("name", "job", "model", "cron", "time zone", "next run", "last run"), rows)
    result = {"schedules": [vars(entry) for entry in found]}
    _finish(as_json, result, table if found else "There are no schedules.")


def _remove(name: str | None, as_json: bool) -> None:
    from lotcast.operations.servers.connection import PrefectConnection
    from lotcast.operations.workspace.home import Workspace

    if name is None:
        raise UserError("Name the schedule: `lotcast schedule --remove NAME`. --list shows them.")
    with PrefectConnection(Workspace.current()).open():
        from lotcast.operations.scheduling.schedules import remove_schedule

        removed = remove_schedule(Workspace.current(), name, str(Path(name).resolve()))
    finish(as_json, {"removed": removed}, f"Removed {', '.join(removed)}.")
