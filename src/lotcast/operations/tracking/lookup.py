"""Find a version's files. In the workspace's own store that needs no MLflow, which loads slowly."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from lotcast.core import private_api
from lotcast.models.folder import load_model
from lotcast.models.model import FittedModel, Identity
from lotcast.operations.tracking.references import MODEL_FOLDER, parse_reference
from lotcast.operations.workspace.health import read_only
from lotcast.operations.workspace.home import Workspace


def resolve(reference: str) -> tuple[Identity, Path | None]:
    """The version that `reference` names, and its run's artifact folder if the workspace has it."""
    workspace, (name, alias, number) = Workspace.current(), parse_reference(reference)
    if workspace.outside_tracking_uri is None:
        with suppress(sqlite3.Error), read_only(workspace.tracking_database) as store:
            for version, run_id, source in private_api.mlflow_versions(store, name, alias, number):
                # The store names the place where it was last written, and may have moved since.
                inside = f"{name}/{run_id}/artifacts"
                root = private_api.mlflow_artifact_root(store)
                if source == f"{root}/{quote(inside)}/{MODEL_FOLDER}":
                    return Identity(name, version, run_id), workspace.artifacts / inside
    # MLflow handles all that is unusual, such as a deleted version.
    from lotcast.operations.tracking import registry

    return registry.identity_of(registry.find_version(reference)), None


@contextmanager
def version_files(reference: str, path: str) -> Iterator[tuple[Identity, Path]]:
    """The version that `reference` names, and one folder of its run on this machine."""
    identity, artifacts = resolve(reference)
    if artifacts is not None:
        yield identity, artifacts / path
        return
    from lotcast.operations.tracking.registry import run_folder

    with run_folder(identity.run_id, path) as folder:
        yield identity, folder


def load_version(reference: str) -> FittedModel:
    """Load the registered model NAME (its champion), NAME@alias or NAME/3."""
    with version_files(reference, MODEL_FOLDER) as (identity, folder):
        return load_model(folder, identity)
