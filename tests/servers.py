"""Real servers on loopback, and the commands that talk to them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
import yaml
from typer.testing import CliRunner

from lotcast.cli import app
from lotcast.cli.commands import gc, schedule, up  # noqa: F401 (each adds its command)
from lotcast.core.processes import stop_process
from lotcast.operations.servers.server import free_port

#: The least that trains a champion.
TINY = {"learners": "linear", "tuning": "off", "max_trials": 1, "budget": 600, "holdout": 0.3}
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
needs_postgres = pytest.mark.skipif(POSTGRES is None, reason="PostgreSQL is not installed")


def wait_for(look, seconds=400):
    """The first true result. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.5)
    return found


def write_recipe(path, **keys):
    path.write_text(yaml.safe_dump({"target": "y"} | TINY | keys))
    return path


def invoke(*arguments):
    """A command in this process, which spares its imports. Errors are raised."""
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def start_lotcast(*arguments, **options):
    command = [sys.executable, "-m", "lotcast", *map(str, arguments), "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def all_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


class PrefectApi(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=f"{url}/api", timeout=120, trust_env=False, **options)

    def ask(self, path, **body):
        # Prefect answers 503 while its database is busy, and its own clients then ask again.
        for pause in (0, 0.5, 1, 2, 4):
            time.sleep(pause)
            if (response := self.post(path, json=body)).status_code != 503:
                break
        return response.raise_for_status().json()

    def runs_of(self, made, *states):
        deployments = {"id": {"any_": [made["deployment_id"]]}}
        named = {"state": {"name": {"any_": states}}}
        return self.ask("/flow_runs/filter", deployments=deployments, flow_runs=named)

    def trigger(self, made, **parameters):
        """What the UI's "Custom run" sends."""
        path = f"/deployments/{made['deployment_id']}/create_flow_run"
        return self.ask(path, parameters=parameters)["id"]

    def run(self, run_id):
        return self.get(f"/flow_runs/{run_id}").json()

    def ended(self, run_id):
        final = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        wait_for(lambda: self.run(run_id)["state_type"] in final)
        return self.run(run_id)


@contextmanager
def running_up(**variables):
    ports = ("--prefect-port", 0, "--mlflow-port", 0)
    process = start_lotcast("up", *ports, env=os.environ | variables)
    try:
        line = process.stdout.readline()
        assert "prefect" in line and "error" not in line, line + process.stderr.read()
        addresses = json.loads(line)
        with PrefectApi(addresses["prefect"]) as api:
            yield SimpleNamespace(process=process, api=api, **addresses)
    finally:
        stop_process(process)


@contextmanager
def running(command, health, log, **variables):
    """A stock server, with its children."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, command)],
            env=os.environ | variables,
            cwd=log.parent,
            stdout=output,
            stderr=output,
        )

    def answers():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(health, trust_env=False).is_success

    try:
        yield lambda: wait_for(answers)
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()


@contextmanager
def postgres(password):
    """A cluster of its own, with the user `plant`. Yields its port."""
    # PostgreSQL refuses to run as root, and nobody else may enter pytest's folders.
    owner = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)
        Path(folder, "password").write_text(password)
        Path(folder, "password").chmod(0o644)

        def run(program, *arguments):
            command = [POSTGRES / program, "-D", "data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "plant", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        port = free_port("127.0.0.1")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
