"""Run model servers as users do, and load them with clients."""

import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from lotcast.operations.tracking import registry
from lotcast.operations.tracking.references import CHAMPION
from lotcast.operations.tracking.run import open_run
from lotcast.operations.tracking.store import client

JSON = {"Content-Type": "application/json"}
_PATIENCE_SECONDS = 180


def register(model, name):
    with open_run(name, name, {}) as run:
        return registry.register(model, name, run).version


def crown(name, version):
    client().set_registered_model_alias(name, CHAMPION, str(version))


def wait_for(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def lotcast_server(model, *flags):
    """Yields the process and its port."""
    command = [sys.executable, "-m", "lotcast", "serve", model, "--port", "0", "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())["port"]
        finally:
            process.terminate()


@contextmanager
def mlflow_server(name):
    """Yields the port of `mlflow models serve` on the champion."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "MLFLOW_TRACKING_URI": client().tracking_uri,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        # MLflow runs whichever uvicorn is on the path.
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", f"models:/{name}@champion"]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]

    def is_listening():
        assert process.poll() is None, "mlflow models serve ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with psutil.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(is_listening)
            yield port
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_SECONDS)


def invoke(connection, body, headers=JSON):
    connection.request("POST", "/invocations", body, headers)
    response = connection.getresponse()
    answer = response.read()
    assert response.status == 200, answer
    return answer


@contextmanager
def busy_clients(port, body, count=20):
    """Yields, per client, a growing list of (seconds, first prediction). A failure is raised."""
    stop, logs = threading.Event(), [[] for _ in range(count)]

    def keep_asking(log):
        connection = connect(port)
        while not stop.is_set():
            started = time.perf_counter()
            answer = invoke(connection, body)
            log.append((time.perf_counter() - started, json.loads(answer)["predictions"][0]))
        connection.close()

    with ThreadPoolExecutor(count) as threads:
        clients = [threads.submit(keep_asking, log) for log in logs]
        try:
            yield logs
        finally:
            stop.set()
            for finished in clients:
                finished.result()
