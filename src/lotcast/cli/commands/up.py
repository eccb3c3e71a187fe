import signal
import sys
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import AsJson
from lotcast.cli.output import finish, note


def _port(usual: int) -> Any:
    return Option(metavar="N", min=0, max=65_535, help=f"Default: {usual}, or else a free one.")


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cut the stopping short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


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
    with suppress(KeyboardInterrupt), Up(Workspace.current(), report) as services:
        addresses = services.start(host, prefect_port, mlflow_port)
        lines = (f"Prefect: {addresses['prefect']}", f"MLflow:  {addresses['mlflow']}")
        finish(as_json, addresses, *lines)
        sys.stdout.flush()
        note("Running the schedules. Ctrl-C stops everything.")
        services.run_schedules()
    note("Stopped.")
