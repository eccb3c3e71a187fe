"""A stock MLflow server on PostgreSQL and a stock Prefect server, given the two variables."""

import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest
import sqlalchemy
from servers import TINY, invoke, needs_postgres, postgres, running, running_up, write_recipe
from support import process_table

import lotcast
from lotcast.flows.scheduled import scheduled_training
from lotcast.flows.train import train_flow
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.servers.server import free_port
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.orphans import CLAIM, close_orphans, place
from lotcast.operations.tracking.promotion import promote
from lotcast.operations.tracking.store import client, experiment_id
from lotcast.operations.workspace.home import Workspace

pytestmark = pytest.mark.servers

PASSWORD = "line-4-secret"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder, host = tmp_path_factory.mktemp("shared"), "127.0.0.1"
    with ExitStack() as stack:
        port = stack.enter_context(postgres(PASSWORD))
        database = f"postgresql+psycopg2://plant:{PASSWORD}@{host}:{port}/postgres"
        ports = {"mlflow": free_port(host), "prefect": free_port(host)}
        mlflow, prefect = (f"http://{host}:{port}" for port in ports.values())
        store = ("--backend-store-uri", database, "--workers", 1)
        servers = [
            running(
                ("mlflow", "server", "--host", host, "--port", ports["mlflow"], *store),
                f"{mlflow}/health",
                folder / "mlflow.log",
                MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
                MLFLOW_MODEL_CATALOG_URI="",
            ),
            running(
                ("prefect", "server", "start", "--host", host, "--port", ports["prefect"]),
                f"{prefect}/api/health",
                folder / "prefect.log",
                PREFECT_HOME=str(folder),
                PREFECT_SERVER_UI_ENABLED="false",
            ),
        ]
        for wait_until_ready in [stack.enter_context(server) for server in servers]:
            wait_until_ready()
        yield SimpleNamespace(database=database, mlflow=mlflow, prefect=prefect)


@pytest.fixture
def connected(shared, new_home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared.mlflow)
    monkeypatch.setenv("PREFECT_API_URL", f"{shared.prefect}/api")
    return shared


@needs_postgres
def test_a_scheduled_query_trains_promotes_and_predicts(connected, new_home, tmp_path, name):
    rows = process_table()
    engine = sqlalchemy.create_engine(connected.database, poolclass=sqlalchemy.NullPool)
    rows.to_sql("parts", engine, index=False)
    url = connected.database.replace(PASSWORD, "${LINE_PASSWORD}")
    recipe = write_recipe(tmp_path / "r.yaml", data=url, query="SELECT * FROM parts", name=name)
    made = invoke("schedule", recipe, "--cron", "0 2 1 7 *")
    with running_up(LINE_PASSWORD=PASSWORD) as up:
        assert (up.prefect, up.mlflow) == (connected.prefect, connected.mlflow)
        assert "is the champion" in up.api.ended(up.api.trigger(made))["state"]["message"]
        recorded = [up.api.ask(f"/{kind}/filter") for kind in ("flow_runs", "deployments", "logs")]
    assert PASSWORD not in str([recorded, client().search_runs([experiment_id(name)])])
    assert len(lotcast.load(name).predict(rows)) == len(rows)
    assert lotcast.train(rows[:500], "y", name=name, quiet=True, **TINY).version == 2
    assert invoke("gc", "--older-than", 0)["trial_runs"] == 2
    with engine.connect() as database:
        assert database.exec_driver_sql("SELECT count(*) FROM model_versions").scalar() == 2
    assert not list(new_home.rglob("*.db")) and not list(new_home.rglob("MLmodel"))


@needs_postgres
def test_two_workspaces_keep_their_schedules_of_one_name(connected, tmp_path, monkeypatch, name):
    process_table().to_csv(tmp_path / "line.csv", index=False)
    recipe = write_recipe(tmp_path / "line.yaml", data="line.csv", name=name)

    def schedule(plant, *arguments):
        monkeypatch.setenv("LOTCAST_HOME", str(tmp_path / plant))
        return invoke("schedule", *arguments)

    def listed(plant):
        return [(made["name"], made["cron"]) for made in schedule(plant, "--list")["schedules"]]

    for plant, hour in (("north", 1), ("south", 2), ("south", 3)):
        schedule(plant, recipe, "--cron", f"0 {hour} 1 7 *")
    assert (listed("north"), listed("south")) == ([(name, "0 1 1 7 *")], [(name, "0 3 1 7 *")])
    assert schedule("south", "--remove", name) == {"removed": [name]}
    assert (listed("north"), listed("south")) == ([(name, "0 1 1 7 *")], [])


@contextmanager
def proxy(server):
    """Forwards to the server, but answers 503 to a request for any path that holds `away`."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            answer = httpx.Response(503)
            if not (state.away and state.away in self.path and self.command == "GET"):
                headers = {"content-type": self.headers.get("content-type", "")}
                answer = onward.request(self.command, self.path, content=body, headers=headers)
            self.send_response_only(answer.status_code)
            self.send_header("content-length", len(answer.content))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    with (
        httpx.Client(base_url=server, trust_env=False, timeout=120) as onward,
        ThreadingHTTPServer(("127.0.0.1", 0), Forward) as listener,
    ):
        state = SimpleNamespace(url=f"http://127.0.0.1:{listener.server_port}", away=None)
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield state
        listener.shutdown()


@needs_postgres
def test_an_artifact_store_that_is_away_is_no_verdict(connected, tmp_path, monkeypatch, name):
    process_table().to_csv(tmp_path / "line.csv", index=False)
    recipe = write_recipe(tmp_path / "line.yaml", data="line.csv", name=name, approval="manual")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr("lotcast.tasks.runner.RETRY_SECONDS", [0.01])
    with proxy(connected.mlflow) as store, PrefectConnection(Workspace.current()).open():
        monkeypatch.setenv("MLFLOW_TRACKING_URI", store.url)
        store.away = "gate/record"
        with pytest.raises(ConnectionError, match="artifact store"):
            train_flow(recipe=str(recipe))
        with pytest.raises(ConnectionError, match="artifact store"):
            promote(name)
        assert "gate_decision" not in registry.find_version(f"{name}/1").tags
        store.away = None
        assert scheduled_training(str(recipe), return_state=True).name == "AwaitingApproval"
        assert promote(name).promoted


@needs_postgres
def test_another_machines_open_run_is_left_alone(connected, name):
    claims = {"here": f"{place(Workspace.current())}-1", "elsewhere": "0123456789ab-1"}
    runs = [client().create_run(experiment_id(name), tags={CLAIM: c}) for c in claims.values()]
    close_orphans(experiment_id(name))
    assert [client().get_run(run.info.run_id).info.status for run in runs] == ["KILLED", "RUNNING"]


@pytest.mark.parametrize(
    ("variable", "address"),
    [
        ("PREFECT_API_URL", "http://{}/api"),
        ("MLFLOW_TRACKING_URI", "http://me:secret@{}"),
        ("MLFLOW_TRACKING_URI", "postgresql+psycopg2://me:secret@{}/mlflow"),
    ],
)
def test_an_unreachable_server_is_named_without_its_password(monkeypatch, variable, address):
    closed = f"127.0.0.1:{free_port('127.0.0.1')}"
    monkeypatch.setenv(variable, address.format(closed))
    with pytest.raises(ConnectionError, match=f"Cannot reach .*{closed}.*{variable}") as error:
        lotcast.train(process_table(), "y", quiet=True, **TINY)
    assert "secret" not in str(error.value)
