"""Start the workspace's scheduled runs when they are due, one at a time for each model.

Prefect's own runner serves a list of deployments that is fixed at its start, and replays every
run that it missed. Its concurrency limits keep a slot taken after a power cut.
"""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import FlowRunResponse, SetStateStatus
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Pending

from lotcast.core.processes import start_module, stop_process
from lotcast.operations.scheduling.schedules import deployments, job_of, model_of
from lotcast.operations.servers.flow_runs import UNFINISHED, close_flow_run
from lotcast.operations.workspace.home import Workspace


@dataclass(frozen=True)
class _Started:
    schedule: str
    flow_run: UUID
    process: "subprocess.Popen[bytes]"


class Runner:
    """Runs each due flow run of the workspace's schedules in a process of its own."""

    def __init__(self, workspace: Workspace, report: Callable[[str], None]) -> None:
        self._workspace, self._report = workspace, report
        self._by_model: dict[str, _Started] = {}

    def close_orphans(self) -> None:
        """Close the runs that an earlier runner left unfinished. They died with it."""
        if not (ids := [deployment.id for deployment in deployments(self._workspace)]):
            return
        unfinished = filters.FlowRunFilter(
            deployment_id=filters.FlowRunFilterDeploymentId(any_=ids),
            state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=UNFINISHED)),
        )
        with get_client(sync_client=True) as client:
            for run in client.read_flow_runs(flow_run_filter=unfinished):
                close_flow_run(run.id, "`lotcast up` was killed while this ran.")

    def poll(self) -> None:
        """Collect the runs that ended or were cancelled, and start those that are due."""
        with get_client(sync_client=True) as client:
            self._collect(client)
            ours = {deployment.id: deployment for deployment in deployments(self._workspace)}
            if not ours:
                return
            due = client.get_scheduled_flow_runs_for_deployments(list(ours), datetime.now(UTC))
            for run in without_missed(client, due):
                assert run.deployment_id is not None
                deployment = ours[run.deployment_id]
                if model_of(deployment) in self._by_model:
                    continue
                if client.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT:
                    process = self._spawn(job_of(deployment), run.id)
                    self._by_model[model_of(deployment)] = _Started(
                        deployment.name, run.id, process
                    )
                    self._report(f"{deployment.name}: Started.")

    def _spawn(self, job: str, flow_run: UUID) -> "subprocess.Popen[bytes]":
        prefect = get_current_settings().to_environment_variables(exclude_unset=True)
        with (self._workspace.folder("logs") / "schedules.log").open("a") as log:
            return start_module(
                "lotcast.flows.scheduled_run",
                job,
                flow_run,
                os.getpid(),
                env=os.environ | prefect | {"LOTCAST_HOME": str(self._workspace.home)},
                stdout=log,
                stderr=log,
            )

    def _collect(self, client: SyncPrefectClient) -> None:
        for model, started in list(self._by_model.items()):
            this = filters.FlowRunFilter(id=filters.FlowRunFilterId(any_=[started.flow_run]))
            runs = client.read_flow_runs(flow_run_filter=this)
            if not runs:
                stop_process(started.process)
            elif runs[0].state_type in (StateType.CANCELLING, StateType.CANCELLED):
                stop_process(started.process)
                # The process knows only that it was interrupted, and reports a crash.
                client.set_flow_run_state(started.flow_run, Cancelled(), force=True)
            if (status := started.process.poll()) is None:
                continue
            close_flow_run(started.flow_run, f"Its process ended with status {status}.")
            del self._by_model[model]
            for run in client.read_flow_runs(flow_run_filter=this):
                message = run.state.message if run.state else None
                self._report(f"{started.schedule}: {run.state_name}. {message or ''}")

    def stop(self) -> None:
        """Stop every running job. An interrupted training keeps its trials for the next run."""
        for started in self._by_model.values():
            stop_process(started.process)


def without_missed(client: SyncPrefectClient, due: list[FlowRunResponse]) -> list[FlowRunResponse]:
    """The due runs, oldest first. All but a schedule's newest are cancelled as missed."""
    due = sorted(due, key=lambda run: run.expected_start_time or datetime.now(UTC))
    newest = {run.deployment_id: run.id for run in due if run.auto_scheduled}
    missed = {r.id for r in due if r.auto_scheduled and newest[r.deployment_id] != r.id}
    for run in missed:
        reason = "A later run of the schedule takes its place."
        client.set_flow_run_state(run, Cancelled(name="Missed", message=reason), force=True)
    return [run for run in due if run.id not in missed]
