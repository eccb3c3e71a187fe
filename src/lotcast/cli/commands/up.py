import signal
import sys
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import AsJson
from lotcast.cli.output import finish, note

if TYPE_CHECKING:
    from lotcast.operations.workspace.home import Workspace

_MOST_LINKS = 10


def _port(usual: int) -> Any:
    return Option(metavar="N", min=0, max=65_535, help=f"Default: {usual}, or else a free one.")


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cut the stopping short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _mlflow_pages(workspace: "Workspace", address: str) -> tuple[str, dict[str, str]]:
    """The page to start on, and each model's trainings. A store without a UI has neither."""
    from lotcast.operations.servers.mlflow_address import remember_address, ui_address
    from lotcast.operations.tracking.pages import EXPERIMENTS_PAGE, trainings_pages

    if workspace.outside_tracking_uri is None:
        remember_address(workspace, address)
    if (ui := ui_address(workspace.outside_tracking_uri or address)) is None:
        return address, {}
    trainings = {model: ui + page for model, page in trainings_pages().items()}
    return next(iter(trainings.values()), ui + EXPERIMENTS_PAGE), trainings


@app.command()
def up(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Beyond loopback it needs LOTCAST_PASSWORD.")
    ] = "127.0.0.1",
    prefect_port: Annotated[int | None, _port(4200)] = None,
    mlflow_port: Annotated[int | None, _port(5000)] = None,
    as_json: AsJson = False,
) -> None:
    """Run Prefect's server, the schedules and MLflow's UI until Ctrl-C."""
    from lotcast.operations.scheduling.up import Up
    from lotcast.operations.workspace.home import Workspace

    def report(line: str) -> None:
        note(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt_once)
    workspace = Workspace.current()
    with suppress(KeyboardInterrupt), Up(workspace, report) as services:
        addresses = services.start(host, prefect_port, mlflow_port)
        from lotcast.operations.tracking.alias_watch import watching_aliases

        services.enter_context(watching_aliases())
        start, trainings = _mlflow_pages(workspace, addresses["mlflow"])
        others = (f"  {model}: {page}" for model, page in islice(trainings.items(), 1, _MOST_LINKS))
        lines = (f"Prefect: {addresses['prefect']}", f"MLflow:  {start}", *others)
        finish(as_json, {**addresses, "mlflow_runs": start, "trainings": trainings}, *lines)
        sys.stdout.flush()
        note("Running the schedules. Ctrl-C stops everything.")
        services.run_schedules()
    note("Stopped.")
