"""The command line. Each module in `commands` adds a command, and imports little until it runs."""

import importlib
import os
import pkgutil
import signal
import sys
import time
from typing import Annotated

import typer

from lotcast.errors import UserError

#: `--budget` counts from here.
STARTED = time.monotonic()

app = typer.Typer(
    help="Predict product quality from process data, and keep the model current.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lotcast {version('lotcast')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    from lotcast.workspace import Workspace

    if not os.environ.get("PREFECT_API_URL"):
        os.environ["PREFECT_HOME"] = str(Workspace.current().home / "prefect")


def main() -> None:
    from lotcast.cli import commands
    from lotcast.cli.output import fail

    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="lotcast")
    except UserError as error:
        fail(str(error), 2)
    except Exception as error:
        if os.environ.get("LOTCAST_DEBUG"):
            raise
        hint = "" if isinstance(error, OSError) else " LOTCAST_DEBUG=1 shows where."
        fail(f"{type(error).__name__}: {error}{hint}", 1)
    finally:
        sys.stdout.flush()
