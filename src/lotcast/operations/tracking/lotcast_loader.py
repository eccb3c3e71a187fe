"""How MLflow loads a Lotcast model. Every registered version carries a copy of this file."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any


class _PyfuncModel:
    def __init__(self, model: Any) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        return self._model.predict(model_input)


def _load_pyfunc(data_path: str) -> _PyfuncModel:
    # An installed Lotcast opens every earlier model, so the bundled one only fills in.
    if find_spec("lotcast") is None:
        sys.path.append(str(Path(__file__).with_name("lotcast.zip")))
    from lotcast.models.folder import load_model

    return _PyfuncModel(load_model(Path(data_path)))
