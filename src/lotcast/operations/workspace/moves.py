"""Find a schedule's files again after its workspace has been moved or copied."""

import glob
from pathlib import Path
from typing import Any

from lotcast.operations.workspace.home import Workspace


def _rebased(location: str | None, old: Path, new: Path) -> str | None:
    """None for a model's name, a URL and anything else that is not under `old`."""
    if location is None or not Path(location).is_relative_to(old):
        return None
    return str(new / Path(location).relative_to(old))


def follow_move(
    former_home: str | None, inputs: dict[str, str | None], outputs: dict[str, str] | None = None
) -> dict[str, Any]:
    """Rewrite paths inside a moved workspace, and those beside it if the inputs moved too."""
    locations = {**inputs, **(outputs or {})}
    new = Workspace.current().home
    old = new if former_home is None else Path(former_home)
    if old == new:
        return locations
    beside = [
        moved
        for location in inputs.values()
        if not _rebased(location, old, new)
        and (moved := _rebased(location, old.parent, new.parent))
    ]
    came_along = bool(beside) and all(Path(p).exists() or glob.glob(p) for p in beside)  # noqa: PTH207
    return {
        key: _rebased(location, old, new)
        or (came_along and _rebased(location, old.parent, new.parent))
        or location
        for key, location in locations.items()
    }
