"""Close the runs that a killed process left open, and never those of a living one."""

import hashlib
import socket
from collections import defaultdict
from uuid import UUID

from mlflow.entities import Run

from lotcast.operations.servers.connection import is_inside_flow
from lotcast.operations.tracking.store import client, find_runs, outside_uri
from lotcast.operations.workspace.claims import claim
from lotcast.operations.workspace.home import Workspace

#: The tag of a top-level run that names the claim which its process holds.
CLAIM = "lotcast_claim"
PARENT = "mlflow.parentRunId"
FLOW_RUN = "prefect_flow_run"


def place(workspace: Workspace) -> str:
    """A hash of this machine and workspace. Claims begin with it, to be told from others'."""
    return hashlib.sha256(f"{socket.gethostname()}:{workspace.home}".encode()).hexdigest()[:12]


def is_ours(run: Run) -> bool:
    """Whether this is a top-level run that was made in this workspace."""
    prefix = "" if outside_uri() is None else place(Workspace.current())
    name = run.data.tags.get(CLAIM, "")
    return bool(name.startswith(prefix) and name.replace("-", "").isalnum())


def _open_runs(experiment: str) -> list[Run]:
    return list(find_runs(experiment, "attributes.status = 'RUNNING'"))


def close_orphans(experiment: str) -> list[Run]:
    """Close this workspace's runs whose process died, and return those that are alive."""
    alive = []
    for run in filter(is_ours, _open_runs(experiment)):
        with claim(Workspace.current(), run.data.tags[CLAIM]) as is_free:
            if is_free:
                _close(run)
            else:
                alive.append(run)
    return alive


def _close(root: Run) -> None:
    # Read again under the claim, since the run may have ended after the search.
    if client().get_run(root.info.run_id).info.status != "RUNNING":
        return
    if is_inside_flow() and (flow_run := root.data.tags.get(FLOW_RUN)):
        from lotcast.operations.servers.flow_runs import close_flow_run

        close_flow_run(UUID(flow_run), "Its process was killed.")
    close_family(root.info.run_id, root.info.experiment_id, "KILLED")


def close_family(root: str, experiment: str, status: str) -> None:
    """End a run, and those of its descendants that are open."""
    children = defaultdict(list)
    for run in _open_runs(experiment):
        children[run.data.tags.get(PARENT)].append(run.info.run_id)
    family = [root]
    for member in family:
        family.extend(children[member])
    # The root goes last, so that another kill leaves it to be found again.
    for member in reversed(family):
        client().set_terminated(member, status)
