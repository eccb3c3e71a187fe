"""Every use of another library's private or undocumented API. Look here first after an upgrade.

Each function imports its library when called, and has a test in tests/test_private_api.py or
tests/workspace/test_faults.py.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

if TYPE_CHECKING:
    from starlette.types import ASGIApp

#: No reference counts and no C wrapper, which makes the tree scorer about a tenth faster.
NUMBA_BARE = {"_nrt": False, "no_cfunc_wrapper": True}
_FIRST_ROUTES = ("/admin", "/csrf-token", "/flows", "/flow_runs", "/events", "/logs")
_MLFLOW_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def numba_cached(function: Callable[..., None], **options: Any) -> Any:
    """Compile on the first call, with a disk cache. The result releases the GIL."""
    import numba

    jit: Any = numba.njit
    dispatcher = jit(function, nogil=True, error_model="numpy", **options)
    # Numba refuses to cache when neither the package's folder nor the user's is writable.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


def numba_compile(
    function: Callable[..., None], signature: Any, **options: Any
) -> Callable[..., None]:
    """Compile for these types now. The result checks none, which makes a call faster."""
    entry: Callable[..., None] = numba_cached(function, **options).compile(signature)
    return entry


def lightgbm_drop_init_score(booster: Any) -> None:
    """Free both copies of the initial margins that LightGBM keeps with the binned rows."""
    booster.train_set.set_field("init_score", None).init_score = None


def lightgbm_leave_network() -> int:
    """Disconnect this thread from a distributed fit. Returns LightGBM's status, 0 for success."""
    from lightgbm.basic import _LIB  # type: ignore[attr-defined]

    return int(_LIB.LGBM_NetworkFree())


def loky_context() -> Any:
    """Loky's own way to start processes. By name it could be joblib's copy, also called "loky"."""
    from loky.backend.context import LokyContext

    return LokyContext()


def prefect_app_factory() -> Callable[..., "ASGIApp"]:
    """Import Prefect's server, and return its `create_app(ephemeral=...)`."""
    from prefect.server.api import server

    # A route is compiled when a request first passes it. This order saves a flow 0.3 s.
    server.API_ROUTERS = tuple(  # type: ignore[assignment]
        sorted(server.API_ROUTERS, key=lambda router: router.prefix not in _FIRST_ROUTES)
    )
    return server.create_app


async def prefect_migrate() -> None:
    """Create or upgrade the database under PREFECT_HOME."""
    from prefect.server.database import provide_database_interface

    database = provide_database_interface()
    await database.create_db()
    await (await database.engine()).dispose()


@contextmanager
def prefect_delivery() -> Iterator[None]:
    """Deliver queued logs and events on leaving, and give up soon on a server that has gone."""
    from prefect.events.clients import PrefectEventsClient
    from prefect.events.worker import EventsWorker, emit_events_to_cloud
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import get_current_settings

    if not emit_events_to_cloud():
        # Prefect would wait 7 s for each event. Those not delivered go out after a reconnection.
        url = get_current_settings().api.url
        EventsWorker.set_client_override(PrefectEventsClient, api_url=url, reconnection_attempts=3)
    try:
        yield
    finally:
        # In a thread with an event loop, as a notebook's is, these would not wait.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(APILogWorker.drain_all).result()
            thread.submit(EventsWorker.drain_all).result()
        EventsWorker.set_client_override(None)


def prefect_run_flow(flow: Any, flow_run: UUID) -> None:
    """Carry out a flow run that exists already. A failure becomes its state, and is not raised."""
    from prefect.flow_engine import load_flow_run, run_flow

    run_flow(flow, flow_run=load_flow_run(flow_run), return_type="state")


async def prefect_next_run(**cron_schedule: Any) -> datetime | None:
    """When a schedule is next due, by the server's own arithmetic for changes of the clocks."""
    from prefect.server.schemas.schedules import CronSchedule

    return next(iter(await CronSchedule(**cron_schedule).get_dates(n=1)), None)


def prefect_erase_history(database: sqlite3.Connection, before: float, dry_run: bool) -> int:
    """Delete the flow runs that ended before that time, and the events. Returns how many runs.

    Prefect's own vacuum needs a running server, which does not start on a full disk.
    """
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchall():
        return 0
    limit = [f"{datetime.fromtimestamp(before, UTC):%Y-%m-%d %H:%M:%S.%f}"]
    runs = database.execute(
        """SELECT id FROM flow_run WHERE coalesce(end_time, state_timestamp) < ?
        AND state_type IN ('COMPLETED', 'FAILED', 'CRASHED', 'CANCELLED')""",
        limit,
    ).fetchall()
    if dry_run:
        return len(runs)
    # States and task runs go with their flow run. Small steps need little room for their log.
    database.execute("PRAGMA foreign_keys = ON")
    database.execute("PRAGMA wal_autocheckpoint = 100")
    for run in runs:
        with database:
            for table in ("log", "artifact", "artifact_collection"):
                database.execute(f"DELETE FROM {table} WHERE flow_run_id = ?", run)
            database.execute("DELETE FROM flow_run WHERE id = ?", run)
    for table in ("event_resources", "events"):
        some = f"SELECT rowid FROM {table} WHERE occurred < ? LIMIT 100"
        while database.execute(f"DELETE FROM {table} WHERE rowid IN ({some})", limit).rowcount:
            database.commit()
        database.commit()
    return len(runs)


def mlflow_app_factory() -> Callable[[str, str], "ASGIApp"]:
    """Import MLflow's server, and return a function from store and artifact URIs to its app."""
    from mlflow.server import constants, fastapi_app, handlers

    def create(store: str, artifacts: str) -> "ASGIApp":
        os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = store
        os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifacts
        handlers.initialize_backend_stores(store, store, artifacts)
        return fastapi_app.create_fastapi_app()  # type: ignore[no-any-return]

    return create


def mlflow_create_store(url: str, artifacts: str) -> None:
    """Create a SQLite tracking store with that artifact URI, and close it."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(url, artifacts).engine.dispose()


def mlflow_schemas() -> list[str]:
    """The schema revisions that the installed MLflow knows, from its own back to the first."""
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    scripts = ScriptDirectory.from_config(_get_alembic_config(""))
    return [script.revision for script in scripts.walk_revisions()]


def mlflow_schema(store: sqlite3.Connection) -> str:
    """The schema revision of a store."""
    return str(store.execute("SELECT version_num FROM alembic_version").fetchone()[0])


def mlflow_migrate(url: str) -> None:
    """Bring a store to the installed MLflow's schema, as `mlflow db upgrade` does."""
    from mlflow.store.db.utils import _upgrade_db
    from sqlalchemy import NullPool, create_engine

    _upgrade_db(create_engine(url, poolclass=NullPool))


def mlflow_artifact_root(store: sqlite3.Connection) -> str:
    """The URI of the artifacts where the store was last used, by MLflow's own first experiment."""
    query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
    return str(store.execute(query).fetchone()[0]).removesuffix("/0")


def mlflow_relocate(store: sqlite3.Connection, artifacts: str) -> None:
    """Rewrite the store's absolute paths to lie under the URI `artifacts`, all or none."""
    if (former := mlflow_artifact_root(store)) == artifacts:
        return
    with store:
        for table, column in _MLFLOW_PATH_COLUMNS:
            store.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": f"{former}/", "new": f"{artifacts}/"},
            )


def mlflow_versions(
    store: sqlite3.Connection, name: str, alias: str, number: int | None
) -> list[tuple[int, str, str]]:
    """The number, run and source of the version with that number, or else with that alias."""
    query = """
        SELECT version, run_id, source FROM model_versions
        WHERE name = :name AND version = coalesce(:number, (
            SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias
        ))
    """
    return store.execute(query, {"name": name, "alias": alias, "number": number}).fetchall()


def mlflow_erase_run(client: Any, run_id: str) -> None:
    """Free a run's rows in a SQL store, as `mlflow gc` does. `delete_run` only hides them."""
    client._tracking_client.store._hard_delete_run(run_id)


def mlflow_local_folder(artifact_uri: str) -> Path | None:
    """The folder that MLflow takes the URI to mean, or None if it is remote."""
    from mlflow.utils.file_utils import local_file_uri_to_path
    from mlflow.utils.uri import is_local_uri

    is_local = is_local_uri(artifact_uri, is_tracking_or_registry_uri=False)
    return Path(local_file_uri_to_path(artifact_uri)) if is_local else None


def mlflow_server_status(uri: str, timeout: int) -> int:
    """The HTTP status of one request with the user's MLflow credentials, without retries."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    login, path = get_default_host_creds(uri), "/api/2.0/mlflow/experiments/search"
    query = {"max_results": 1}
    answer = http_request(login, path, "POST", json=query, max_retries=0, timeout=timeout)
    return int(answer.status_code)
