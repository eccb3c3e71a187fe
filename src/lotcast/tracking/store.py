"""Open the tracking store: the workspace's SQLite file, or MLFLOW_TRACKING_URI."""

import logging
import os
from functools import cache
from pathlib import Path
from typing import Any

from mlflow import MlflowClient

from lotcast.files import atomic
from lotcast.workspace import Workspace


def outside_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def has_store() -> bool:
    return outside_uri() is not None or Workspace.current().tracking_database.exists()


def client() -> MlflowClient:
    return _open(outside_uri(), Workspace.current())


@cache
def _open(uri: str | None, workspace: Workspace) -> MlflowClient:
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    if uri is not None:
        return MlflowClient(uri)
    uri = f"sqlite:///{workspace.tracking_database}"
    # MLflow takes no lock of its own to create a store.
    with workspace.lock("mlflow-create"):
        if not workspace.tracking_database.exists():
            _create(workspace.tracking_database, workspace.folder("artifacts"))
    return MlflowClient(uri, uri)


def _create(database: Path, artifacts: Path) -> None:
    """Built aside and then moved, so its many migrations need not each wait for the disk."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import Engine, event

    def skip_syncing(connection: Any, _: object) -> None:
        connection.execute("PRAGMA synchronous = OFF")

    with atomic(database) as scratch:
        event.listen(Engine, "connect", skip_syncing)
        try:
            SqlAlchemyStore(f"sqlite:///{scratch}", artifacts.as_uri()).engine.dispose()
        finally:
            event.remove(Engine, "connect", skip_syncing)


def experiment_id(name: str) -> str:
    """The experiment of the model called `name`, created or restored if need be."""
    workspace = Workspace.current()
    with workspace.lock("mlflow-create-experiment"):
        experiment = client().get_experiment_by_name(name)
        if experiment is None:
            is_served = (outside_uri() or "").startswith(("http", "databricks"))
            location = None if is_served else workspace.folder("artifacts", name).as_uri()
            return client().create_experiment(name, location)
    if experiment.lifecycle_stage == "deleted":
        client().restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)
