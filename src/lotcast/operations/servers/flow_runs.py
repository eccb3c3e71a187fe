"""End a Prefect flow run whose process is gone, since it cannot do so itself."""

from uuid import UUID

from prefect import get_client
from prefect.client.schemas import filters
from prefect.client.schemas.objects import StateType
from prefect.states import Cancelled, Crashed

UNFINISHED = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]


def close_flow_run(flow_run_id: UUID, reason: str) -> None:
    """Its unfinished tasks and subflows end too. A run that has ended stays as it is."""
    with get_client(sync_client=True) as client:
        this = filters.FlowRunFilter(id=filters.FlowRunFilterId(any_=[flow_run_id]))
        for run in client.read_flow_runs(flow_run_filter=this):
            if run.state_type not in UNFINISHED:
                continue
            parent = filters.FlowRunFilterParentFlowRunId(any_=[run.id])
            children = filters.FlowRunFilter(parent_flow_run_id=parent)
            for child in client.read_flow_runs(flow_run_filter=children):
                close_flow_run(child.id, reason)
            for task in client.read_task_runs(flow_run_filter=this):
                if task.state_type in UNFINISHED:
                    client.set_task_run_state(task.id, Crashed(message=reason), force=True)
            ending = Cancelled if run.state_type == StateType.CANCELLING else Crashed
            client.set_flow_run_state(run.id, ending(message=reason), force=True)
