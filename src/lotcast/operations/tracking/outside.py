"""Ask an outside tracking store once whether it is there. MLflow itself would try for minutes."""

import os

from mlflow.exceptions import MlflowException

from lotcast.core import private_api
from lotcast.core.errors import UserError

_ANSWER_SECONDS = 10


def check_reachable(uri: str) -> None:
    """Raise if the tracking server or database at `uri` does not answer, or refuses access."""
    if uri.startswith(("http://", "https://")):
        _check_server(uri)
    elif uri.startswith(("postgresql", "mysql", "mssql")):
        _check_database(uri)


def _name(uri: str) -> str:
    from lotcast.tables import describe_source

    return f"the MLflow store at {describe_source(uri)}"


def _unreachable(uri: str) -> ConnectionError:
    return ConnectionError(
        f"Cannot reach {_name(uri)}. Check that it runs and that MLFLOW_TRACKING_URI is right, "
        "or unset that to use the workspace."
    )


def _check_server(uri: str) -> None:
    try:
        status = private_api.mlflow_server_status(uri, _ANSWER_SECONDS)
    except MlflowException:
        # Not chained, since MLflow's message repeats the URI with any password in it.
        raise _unreachable(uri) from None
    if status != 200:
        raise UserError(
            f"Refused by {_name(uri)} with status {status}. Check MLFLOW_TRACKING_URI, "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        )


def _check_database(uri: str) -> None:
    import sqlalchemy

    os.environ.setdefault("PGCONNECT_TIMEOUT", str(_ANSWER_SECONDS))
    try:
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()
    except ImportError as error:
        raise UserError(f"Install the driver {error.name} for {_name(uri)}.") from None
    except sqlalchemy.exc.DBAPIError:
        raise _unreachable(uri) from None
