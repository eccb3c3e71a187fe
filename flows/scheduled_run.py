"""The process of one scheduled run: `python -m lotcast.flows.scheduled_run JOB RUN PARENT`."""

import signal
import sys
from contextlib import suppress
from uuid import UUID

from lotcast.core import private_api
from lotcast.core.processes import accept_stop, collect_rarely, exit_with_parent
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.workspace.home import Workspace


def _run(job: str, flow_run: UUID, parent: int) -> None:
    exit_with_parent(parent)
    collect_rarely()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    accept_stop()
    prefect = PrefectConnection(Workspace.current())
    from lotcast.flows.scheduled import JOBS

    with prefect.open():
        # Never the deployment's own entry point: whoever can edit that could run any code here.
        private_api.prefect_run_flow(JOBS[job], flow_run)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _run(sys.argv[1], UUID(sys.argv[2]), int(sys.argv[3]))
