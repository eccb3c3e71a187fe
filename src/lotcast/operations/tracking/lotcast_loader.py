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


def _read_csv_as_written(server: Any, model: Any) -> None:
    """Have MLflow's server leave this model's CSV requests to Lotcast's reader.

    Its own makes 133 of 000133 and a missing value of the category None, whatever the signature.
    """
    from mlflow.exceptions import MlflowException

    from lotcast import UserError

    kinds, their_reader = model.given_kinds, server.parse_csv_input

    def parse_csv_input(csv_input: Any, schema: Any = None) -> Any:
        if schema is None or not kinds.keys() <= set(schema.optional_input_names()):
            return their_reader(csv_input, schema)
        try:
            return model.read_body(csv_input.read().encode()).frame
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None

    server.parse_csv_input = parse_csv_input


def _load_pyfunc(data_path: str) -> _PyfuncModel:
    # An installed Lotcast opens every earlier model, so the bundled one only fills in.
    if find_spec("lotcast") is None:
        sys.path.append(str(Path(__file__).with_name("lotcast.zip")))
    from lotcast.models.folder import load_model

    model = load_model(Path(data_path))
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _read_csv_as_written(server, model)
    return _PyfuncModel(model)
