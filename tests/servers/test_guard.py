import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from lotcast.operations.servers.guard import Guard


async def greet(socket):
    await socket.accept()
    await socket.send_text("hello")
    await socket.close()


def guarded(*logins):
    routes = [Route("/", lambda _: PlainTextResponse("in")), WebSocketRoute("/socket", greet)]
    return TestClient(Guard(Starlette(routes=routes), logins), "http://127.0.0.1:4200")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:4200", "origin": "http://localhost:4200"}, 200),
        ({"host": "[::1]:4200"}, 200),
        ({"host": "[::1]"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:8080"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
        ({"host": "other.example:4200", "origin": "http://other.example:4200"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
    ],
)
def test_without_a_password_only_its_own_pages_and_programs_get_in(headers, status):
    assert guarded().get("/", headers=headers).status_code == status


def test_a_password_admits_any_host_name_but_still_no_other_page():
    client, login = guarded("lotcast:sécret"), ("lotcast", "sécret")
    assert client.get("/").status_code == 401
    assert client.get("/", auth=("lotcast", "other")).status_code == 401
    assert client.get("/", auth=login, headers={"host": "line-4:4200"}).text == "in"
    foreign = {"origin": "https://other.example"}
    assert client.get("/", auth=login, headers=foreign).status_code == 403


def test_websockets_are_guarded_too():
    client, address = guarded(), "ws://127.0.0.1:4200/socket"
    with client.websocket_connect(address) as socket:
        assert socket.receive_text() == "hello"
    foreign = {"origin": "https://other.example"}
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(address, headers=foreign):
        pass
