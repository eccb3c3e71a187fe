"""How a registered version and its files are named. Importing this loads no MLflow."""

import re

from lotcast.core.errors import UserError

CHAMPION = "champion"
#: Folders among the artifacts of a training's run.
MODEL_FOLDER, RECORD_FOLDER = "model", "gate"


def parse_reference(reference: str) -> tuple[str, str, int | None]:
    """The name, the alias and the number in NAME (its champion), NAME@alias or NAME/3."""
    parts = re.fullmatch(r"(?:models:/)?([^@/]+)(?:@([\w-]+)|/(\d{1,9}))?", reference)
    if parts is None:
        raise UserError(f"{reference!r} is not a model folder, NAME, NAME@alias or NAME/VERSION.")
    return parts[1], parts[2] or CHAMPION, int(parts[3]) if parts[3] else None
