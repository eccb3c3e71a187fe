"""MLflow's UI and API on the workspace's store, in one process."""

import os

from starlette.types import ASGIApp

from lotcast.core import private_api
from lotcast.operations.workspace.home import Workspace

_SETTINGS = {
    # The guard is stricter, and unlike MLflow's checks it knows of the password.
    "MLFLOW_SERVER_DISABLE_SECURITY_MIDDLEWARE": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    # These two would reach out to the makers of language models.
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


def load(workspace: Workspace, kind: str) -> None:
    """Configure and import MLflow's server, without touching the workspace."""
    os.environ.update(_SETTINGS)
    private_api.mlflow_app_factory()


def create(workspace: Workspace, kind: str) -> ASGIApp:
    """Prepare the store, and build the app."""
    from lotcast.operations.tracking.own_store import prepare_store

    uri, artifacts = prepare_store(workspace), workspace.folder("artifacts").as_uri()
    return private_api.mlflow_app_factory()(uri, artifacts)
