"""Open a model by whatever the user calls it."""

from pathlib import Path

from lotcast.models.folder import find_model_folder, load_model
from lotcast.models.model import Model


def names_folder(model: str | Path) -> bool:
    path = Path(model).expanduser()
    is_path = isinstance(model, Path) or path.is_absolute() or str(model).startswith(".")
    return is_path or find_model_folder(path) is not None


def load(model: str | Path) -> Model:
    """Open NAME (its champion), NAME@alias, NAME/3 or a model folder."""
    if names_folder(model):
        return load_model(Path(model).expanduser())
    from lotcast.tracking import registry

    return registry.load_version(registry.find_version(str(model)))
