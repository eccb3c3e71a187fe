"""Schedules, which are Prefect deployments tagged with their workspace and their model."""

import asyncio
import zoneinfo
from dataclasses import dataclass
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas import actions, filters
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule

from lotcast.core import private_api
from lotcast.core.errors import UserError, suggestion
from lotcast.operations.workspace.home import Workspace

_MODEL_TAG = "model:"
_PAGE = 200


@dataclass(frozen=True)
class Schedule:
    """A schedule as `lotcast schedule --list` shows it."""

    name: str
    #: "training", "prediction" or "monitoring".
    job: str
    model: str
    cron: str | None
    timezone: str | None
    #: None while it is paused.
    next_run: str | None
    last_state: str | None
    last_message: str | None
    parameters: dict[str, Any]
    deployment_id: str


def timetable(cron: str, timezone: str | None) -> CronSchedule:
    """Validate a cron expression and its time zone, which by default is this machine's."""
    from tzlocal import get_localzone_name

    zone = timezone or get_localzone_name() or "UTC"
    if timezone and timezone not in (zones := zoneinfo.available_timezones()):
        raise UserError(
            f"There is no time zone {timezone!r}. {suggestion(timezone, sorted(zones))}"
        )
    try:
        times = CronSchedule(cron=cron, timezone=zone)
        _next_run(times)
    except ValueError:
        raise UserError(
            f"{cron!r} is no cron expression, or never comes due. Give minute, hour, day, month "
            "and weekday in quotes: '0 2 * * *' is every night at 02:00."
        ) from None
    return times


def _next_run(times: CronSchedule) -> str:
    if date := asyncio.run(private_api.prefect_next_run(**times.model_dump())):
        return date.isoformat()
    raise ValueError("It never comes due.")


def _workspace_tag(workspace: Workspace) -> str:
    return f"workspace:{workspace.identity}"


def deployments(workspace: Workspace) -> list[DeploymentResponse]:
    """The Prefect deployments that belong to this workspace."""
    tags = filters.DeploymentFilterTags(all_=[_workspace_tag(workspace)])
    ours = filters.DeploymentFilter(tags=tags)
    found: list[DeploymentResponse] = []
    with get_client(sync_client=True) as client:
        while True:
            page = client.read_deployments(deployment_filter=ours, limit=_PAGE, offset=len(found))
            found += page
            if len(page) < _PAGE:
                return found


def name_of(deployment: DeploymentResponse) -> str:
    """The name of a deployment's schedule, without what tells it from another workspace's."""
    return deployment.name.partition("@")[0]


def model_of(deployment: DeploymentResponse) -> str:
    """The name of the model that a deployment works on."""
    models = (t.removeprefix(_MODEL_TAG) for t in deployment.tags if t.startswith(_MODEL_TAG))
    return next(models, deployment.name)


def job_of(deployment: DeploymentResponse) -> str:
    """A deployment's kind of job: "training", "prediction" or "monitoring"."""
    return str(deployment.entrypoint).rpartition("_")[2]


def add_schedule(
    workspace: Workspace,
    name: str,
    model: str,
    flow: Flow[..., Any],
    parameters: dict[str, Any],
    times: CronSchedule,
) -> Schedule:
    """Deploy `flow` to run at `times`, replacing this workspace's schedule of that name."""
    entrypoint = f"{flow.fn.__module__}.{flow.fn.__name__}"
    ours = next((found for found in deployments(workspace) if name_of(found) == name), None)
    if ours is not None and ours.entrypoint != entrypoint:
        raise UserError(f"{name!r} is a {job_of(ours)} schedule. Give this one another --as.")
    with get_client(sync_client=True) as client:
        namesakes = filters.DeploymentFilter(name=filters.DeploymentFilterName(any_=[name]))
        if ours is not None:
            name = ours.name
        elif client.read_deployments(deployment_filter=namesakes):
            # On a shared server it is somebody else's, and Prefect would overwrite it.
            name = f"{name}@{workspace.identity}"
        created = client.create_deployment(
            client.create_flow_from_name(flow.name),
            name,
            schedules=[actions.DeploymentScheduleCreate(schedule=times, active=True)],
            parameters=parameters | {"workspace": str(workspace.home)},
            # The schedule has what is required, and "Quick run" then asks for nothing.
            parameter_openapi_schema=flow.parameters.model_dump_for_openapi() | {"required": []},
            enforce_parameter_schema=True,
            description=(flow.description or "").partition("\n")[0],
            tags=[_workspace_tag(workspace), _MODEL_TAG + model],
            entrypoint=entrypoint,
            paused=False,
        )
        return _describe(client.read_deployment(created))


def list_schedules(workspace: Workspace) -> list[Schedule]:
    """The workspace's schedules, each with its next and last run."""
    return [_describe(deployment) for deployment in deployments(workspace)]


def remove_schedule(workspace: Workspace, name: str, recipe: str) -> list[str]:
    """Remove the schedule called `name`, or else those that train from the file `recipe`."""
    known = deployments(workspace)
    chosen = [d for d in known if name in (d.name, name_of(d))] or [
        d for d in known if d.parameters.get("recipe") == recipe
    ]
    if not chosen:
        hint = suggestion(name, [name_of(d) for d in known]) if known else "The workspace has none."
        raise UserError(f"There is no schedule {name!r}. {hint}")
    with get_client(sync_client=True) as client:
        for deployment in chosen:
            client.delete_deployment(deployment.id)
    return [name_of(deployment) for deployment in chosen]


def _describe(deployment: DeploymentResponse) -> Schedule:
    from prefect.client.schemas.sorting import FlowRunSort

    started = filters.FlowRunFilter(
        deployment_id=filters.FlowRunFilterDeploymentId(any_=[deployment.id]),
        start_time=filters.FlowRunFilterStartTime(is_null_=False),
    )
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            flow_run_filter=started, sort=FlowRunSort.START_TIME_DESC, limit=1
        )
    last = runs[0].state if runs else None
    crons = [(s.schedule, s.active) for s in deployment.schedules]
    times, active = next(((t, on) for t, on in crons if isinstance(t, CronSchedule)), (None, False))
    return Schedule(
        name=name_of(deployment),
        job=job_of(deployment),
        model=model_of(deployment),
        cron=times.cron if times else None,
        timezone=times.timezone if times else None,
        next_run=_next_run(times) if times and active and not deployment.paused else None,
        last_state=last.name if last else None,
        last_message=last.message if last else None,
        parameters=deployment.parameters,
        deployment_id=str(deployment.id),
    )
