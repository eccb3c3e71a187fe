"""Find the Prefect server that a command's flow reports to."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lotcast.services.ephemeral import ephemeral_server
from lotcast.workspace import Workspace


def _is_inside_flow() -> bool:
    context = sys.modules.get("prefect.context")
    return context is not None and bool(
        context.FlowRunContext.get() or context.TaskRunContext.get()
    )


class PrefectConnection:
    """Create it early, so that a server can start during other work. Run flows in `open`."""

    def __init__(self, workspace: Workspace) -> None:
        is_given = os.environ.get("PREFECT_API_URL") or _is_inside_flow()
        self._server = None if is_given else ephemeral_server(workspace)
        if not _is_inside_flow():
            os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")

    @contextmanager
    def open(self) -> Iterator[None]:
        if self._server is None:
            yield
            return
        from prefect import settings
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        self._server.wait_until_ready()
        with settings.temporary_settings(
            {
                settings.PREFECT_HOME: self._server.home,
                settings.PREFECT_API_URL: self._server.url,
                settings.PREFECT_API_AUTH_STRING: self._server.auth,
                settings.PREFECT_API_KEY: None,
            }
        ):
            try:
                yield
            finally:
                # What is still queued must reach the server before it stops.
                APILogWorker.drain_all()
                EventsWorker.drain_all()
