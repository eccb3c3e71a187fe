"""Open the tracking store: the workspace's SQLite file, or MLFLOW_TRACKING_URI."""

import logging
import os
from collections.abc import Iterator
from functools import cache

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException

from lotcast.operations.tracking.outside import check_reachable
from lotcast.operations.tracking.own_store import prepare_store
from lotcast.operations.workspace.health import explaining_faults
from lotcast.operations.workspace.home import Workspace


def outside_uri() -> str | None:
    """The URI of the user's own tracking store, if one is set."""
    return Workspace.current().outside_tracking_uri


def has_store() -> bool:
    """Whether there is a store to read, so that `client` would not create one."""
    return outside_uri() is not None or Workspace.current().tracking_database.exists()


def client() -> MlflowClient:
    """The client of the current store, which is created on first use."""
    return _open(outside_uri(), Workspace.current())


@cache
def _open(uri: str | None, workspace: Workspace) -> MlflowClient:
    # What they would log comes back as an exception too.
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    # About 12 s for a server that goes away, where MLflow's seven retries take four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    if uri is None:
        with explaining_faults():
            uri = prepare_store(workspace)
            return MlflowClient(uri, uri)
    check_reachable(uri)
    if uri.startswith(("http", "databricks")):
        return MlflowClient(uri)
    with workspace.lock("mlflow-create"):
        return MlflowClient(uri)


def experiment_id(name: str) -> str:
    """The experiment of the model called `name`, created or restored if need be."""
    experiment = client().get_experiment_by_name(name)
    if experiment is None:
        is_served = (outside_uri() or "").startswith(("http", "databricks"))
        location = None if is_served else Workspace.current().folder("artifacts", name).as_uri()
        try:
            return client().create_experiment(name, location)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return experiment_id(name)
    if experiment.lifecycle_stage == "deleted":
        client().restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def find_runs(experiment: str, query: str, view: int = ViewType.ACTIVE_ONLY) -> Iterator[Run]:
    """Every match, newest first."""
    token = None
    while True:
        page = client().search_runs([experiment], query, view, page_token=token)
        yield from page
        if not (token := page.token):
            return
