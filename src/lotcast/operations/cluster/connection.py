"""Reach a scheduler, and check that its machines can run Lotcast."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from lotcast.core.errors import UserError, listing

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    """A client of the Dask scheduler at `address`, whose machines all have this Lotcast."""
    try:
        # Not DaskTaskRunner, which prefers any default client of this process to the address.
        from prefect_dask.client import PrefectDaskClient
    except ImportError as error:
        raise UserError(
            f"--cluster needs the optional extra, which is not installed ({error}). "
            "In Lotcast's folder, run: pip install '.[cluster]'"
        ) from None
    # Dask would start a cluster of its own for an empty address.
    if not address.strip():
        raise UserError("--cluster is empty. Give the scheduler, such as tcp://127.0.0.1:8786.")
    # In two steps, to close a client that fails. Left to the collector, it can deadlock the next.
    client = PrefectDaskClient.__new__(PrefectDaskClient)
    try:
        PrefectDaskClient.__init__(client, address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        with suppress(AttributeError):
            client.close()
        raise UserError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786, or leave out --cluster."
        ) from None
    with client:
        _check_machines(client, address)
        yield client


def _check_machines(client: "Client", address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
    except TimeoutError:
        raise UserError(
            f"The scheduler at {address} has no workers. Start some with `dask worker {address}`."
        ) from None
    ours = version("lotcast")
    found = client.run(version, "lotcast", on_error="return")
    try:
        found[address] = client.run_on_scheduler(version, "lotcast")
    except ImportError:
        found[address] = None
    if others := [machine for machine, theirs in found.items() if theirs != ours]:
        raise UserError(
            f"Lotcast {ours} is not installed at {listing(others)}. Install this version for the "
            "scheduler and for every worker, and start them again."
        )
