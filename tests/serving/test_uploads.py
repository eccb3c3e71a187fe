"""Uploads that stall or crawl hold little memory, and not for long."""

import socket
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from support import fit, process_table

from lotcast.operations.serving import app
from lotcast.operations.serving.server import PredictionServer

pytestmark = pytest.mark.servers

LIMIT = 4 << 20
HEAD = (
    "POST /invocations HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\n"
    f"Content-Length: {LIMIT}\r\n\r\n"
).encode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uploads") / "model"
    fit(process_table(100), learners="linear").model.save(folder)
    server = PredictionServer(str(folder), "127.0.0.1", 0, LIMIT)
    (thread := threading.Thread(target=server.run)).start()
    yield server
    server.stop()
    thread.join()


def predict(server, rows):
    body, headers = process_table(rows).to_csv(index=False), {"Content-Type": "text/csv"}
    url = f"{server.url}/invocations"
    answer = httpx.post(url, content=body, headers=headers, trust_env=False, timeout=120)
    return len(answer.json()["predictions"])


def test_forty_stalled_uploads_are_capped_and_timed_out(server, monkeypatch):
    monkeypatch.setattr(app, "STALL_SECONDS", 0.5)
    nearly_all = HEAD + bytes(LIMIT - 1)

    def stall():
        with socket.create_connection(("127.0.0.1", server.port), 120) as connection:
            connection.sendall(nearly_all)
            return connection.recv(12)

    predict(server, 1)
    tracemalloc.start()
    with ThreadPoolExecutor(40) as threads:
        stalled = [threads.submit(stall) for _ in range(40)]
        assert predict(server, 1) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {upload.result() for upload in stalled} == {b"HTTP/1.1 408"}
    assert peak < 16 * LIMIT


def test_a_trickle_is_timed_out(server, monkeypatch):
    monkeypatch.setattr(app, "STALL_SECONDS", 0.5)
    with socket.create_connection(("127.0.0.1", server.port), 120) as connection:
        connection.sendall(HEAD)
        with suppress(ConnectionError):
            for _ in range(200):
                connection.sendall(b"x")
                time.sleep(0.05)
            pytest.fail("It was never cut off.")


def test_more_large_requests_than_places_are_all_answered(server):
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(predict, [server] * 6, [8_000] * 6)) == {8_000}
