"""The command line. A command's module imports little until the command runs."""

import errno
import gc
import importlib
import io
import os
import signal
import sys
import time
import warnings
from typing import Annotated

import typer

from lotcast.core.errors import UserError
from lotcast.core.processes import collect_rarely
from lotcast.core.resources import require_address_space

#: `--budget` counts from here.
STARTED = time.monotonic()
#: Each is a module in `commands`. The help lists them in this order.
_COMMANDS = (
    "demo read init train predict evaluate report explain recommend "
    "runs promote rollback monitor schedule up serve gc"
)
#: What Typer exits with after Ctrl-C.
_INTERRUPTED = 130
#: What the libraries of a prediction map.
_LEAST_ADDRESS_SPACE = 0.8e9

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
    from lotcast.operations.workspace.home import Workspace

    require_address_space(_LEAST_ADDRESS_SPACE)
    if not os.environ.get("PREFECT_API_URL"):
        os.environ["PREFECT_HOME"] = str(Workspace.current().prefect_home)
        # Prefect warns if it is imported before the workspace exists.
        warnings.filterwarnings("ignore", "Failed to create the Prefect home")


def _describe(error: Exception) -> str:
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if is_full or "database or disk is full" in str(error):
        return "The disk is full. Free some space, as with `lotcast gc`, and run this again."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns, or give the command more memory."
    if isinstance(error, OSError):
        return str(error)
    return f"{type(error).__name__}: {error} LOTCAST_DEBUG=1 shows where."


def load_commands() -> typer.Typer:
    """Import every command, and return the app with them in the order of the help."""
    for name in _COMMANDS.split():
        importlib.import_module(f"lotcast.cli.commands.{name}")
    order = _COMMANDS.split().index
    app.registered_commands.sort(
        key=lambda command: order(getattr(command.callback, "__name__", ""))
    )
    return app


def main() -> None:
    """Run the command line, and turn each error into a message and an exit status."""
    from lotcast.cli.output import fail
    from lotcast.operations.workspace.health import explaining_faults

    collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal cannot show must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # On Windows, Click would expand the globs and ${VARIABLES} that are meant for Lotcast.
        with explaining_faults():
            load_commands()(prog_name="lotcast", windows_expand_args=False)
    except UserError as error:
        fail(str(error), 2)
    except Exception as error:
        if os.environ.get("LOTCAST_DEBUG"):
            raise
        fail(_describe(error), 1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            fail("Interrupted. The same command resumes a training from its trials.", _INTERRUPTED)
        if ending.code == 2 and "--json" in sys.argv:
            fail("The command line is not valid. `--help` lists the flags.", 2)
        raise
    finally:
        sys.stdout.flush()
        # Python would walk every object on its way out, for a third of a second.
        gc.freeze()
