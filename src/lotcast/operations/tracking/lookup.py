"""Find a version's files. In the workspace's own store that needs no MLflow, which loads slowly."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from lotcast.core.errors import UserError
from lotcast.models.model import Identity
from lotcast.operations.workspace.home import Workspace

CHAMPION = "champion"
#: Folders among the artifacts of a training's run.
MODEL_FOLDER, RECORD_FOLDER = "model", "gate"
_VERSION = """
    SELECT version, run_id, source FROM model_versions
    WHERE name = :name AND version = coalesce(:number, (
        SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias
    ))
"""


def parse_reference(reference: str) -> tuple[str, str, int | None]:
    """The name, the alias and the number in NAME (its champion), NAME@alias or NAME/3."""
    parts = re.fullmatch(r"(?:models:/)?([^@/]+)(?:@([\w-]+)|/(\d{1,9}))?", reference)
    if parts is None:
        raise UserError(f"{reference!r} is not a model folder, NAME, NAME@alias or NAME/VERSION.")
    return parts[1], parts[2] or CHAMPION, int(parts[3]) if parts[3] else None


def _in_workspace(reference: str) -> tuple[Identity, Path] | None:
    """None for all that is out of the ordinary, such as a deleted version or a moved workspace."""
    workspace, (name, alias, number) = Workspace.current(), parse_reference(reference)
    if workspace.outside_tracking_uri is not None:
        return None
    uri, wanted = workspace.tracking_database.as_uri(), {"name": name, "alias": alias}
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as store:
        for version, run_id, source in store.execute(_VERSION, wanted | {"number": number}):
            folder = workspace.home / "artifacts" / name / str(run_id) / "artifacts"
            if source == (folder / MODEL_FOLDER).as_uri():
                return Identity(name, version, run_id), folder
    return None


def find_identity(reference: str) -> Identity:
    if found := _in_workspace(reference):
        return found[0]
    from lotcast.operations.tracking import registry

    return registry.identity_of(registry.find_version(reference))


@contextmanager
def version_files(reference: str, path: str) -> Iterator[tuple[Identity, Path]]:
    """The version that `reference` names, and one folder of its run on this machine."""
    if found := _in_workspace(reference):
        yield found[0], found[1] / path
        return
    from lotcast.operations.tracking import registry

    identity = find_identity(reference)
    with registry.run_folder(identity.run_id, path) as folder:
        yield identity, folder
