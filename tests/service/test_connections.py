"""Clients that are unusual, slow or silent, against a real server with short time limits."""

import re
import socket
import subprocess
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from hypothesis import given, settings
from hypothesis import strategies as st

from siren_service.api import connections
from support.servers import accepts, free_port, require, wait_until

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


async def echo(scope, receive, send):
    """Answers with the body, or with as many bytes as the path says."""
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body")
    body = body or bytes(int(scope["path"][1:] or 0))
    headers = [(b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


@pytest.fixture(scope="module")
def port():
    number = free_port()
    options = {"http": connections.Connection, "ws": "none", "lifespan": "off", "log_config": None}
    server = uvicorn.Server(uvicorn.Config(echo, port=number, **options))
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_until(lambda: accepts(number))
    yield number
    server.should_exit = True
    thread.join()


@pytest.fixture
def connect(port):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=20))


def post(body, *, offer=False, chunked=False):
    head = b"POST / HTTP/1.1\r\nHost: x\r\n" + (OFFER if offer else b"")
    if chunked:
        return head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    return head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def answer(stream):
    head = b"".join(iter(stream.readline, b"\r\n"))
    return stream.read(int(re.search(rb"content-length: (\d+)", head)[1]))


def bytes_until_closed(connection):
    total = 0
    try:
        while part := connection.recv(2**20):
            total += len(part)
    except ConnectionResetError:
        pass
    return total


BODIES = st.sampled_from([b"{}", b"\r\n\r\nUpgrade: h2c\r\n\r\n", b"x" * 70_000])


@settings(max_examples=40)
@given(st.lists(st.tuples(BODIES, st.booleans(), st.booleans(), st.integers(0, 200)), max_size=4))
def test_a_body_arrives_whole_with_an_offer_of_http2_and_however_it_is_cut(port, requests):
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream = connection.makefile("rb")
        for body, offer, chunked, cut in requests:
            request = post(body, offer=offer, chunked=chunked)
            connection.sendall(request[:cut])
            accepts(port)  # gives the server time to read the first part on its own
            connection.sendall(request[cut:])
            assert answer(stream) == body


def test_curl_with_http2_gets_its_answer(port):
    command = [require("curl"), "-s", "--noproxy", "*", "--http2", "-d", "hello"]
    assert subprocess.check_output([*command, f"http://127.0.0.1:{port}/"]) == b"hello"


def test_an_answer_without_a_body_is_not_held_back(connect):
    connection = connect()
    for request in (b"GET /0", b"HEAD /5"):
        connection.sendall(request + b" HTTP/1.1\r\nHost: x\r\n\r\n")
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")


def test_pipelined_requests_are_all_answered(connect):
    connection = connect()
    connection.sendall(post(b"one") + post(b"two", chunked=True) + post(b"three"))
    stream = connection.makefile("rb")
    assert [answer(stream) for _ in range(3)] == [b"one", b"two", b"three"]


@pytest.mark.parametrize("sent", [b"nonsense\r\n\r\n", b"CONNECT x:1 HTTP/1.1\r\nHost: x\r\n\r\n"])
def test_what_is_not_a_request_is_refused_in_json(connect, sent):
    connection = connect()
    connection.sendall(sent)
    assert re.match(rb'HTTP/1.1 400 .*\{"detail"', connection.recv(1000), re.DOTALL)


def test_silence_and_half_a_head_are_timed_out_but_a_kept_connection_is_not(connect, monkeypatch):
    kept = connect()
    monkeypatch.setattr(connections, "CHECK_SECONDS", 0.05)
    kept.sendall(post(b"one"))
    assert answer(kept.makefile("rb")) == b"one"
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.2)
    silent, halfway = connect(), connect()
    halfway.sendall(b"GET / HTTP/1.1\r\nHo")
    assert [bytes_until_closed(each) for each in (silent, halfway)] == [0, 0]
    kept.sendall(post(b"two"))
    assert answer(kept.makefile("rb")) == b"two"


def test_silent_connections_make_way_before_file_descriptors_run_out(connect, monkeypatch):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 600)
    monkeypatch.setattr(connections.resource, "getrlimit", lambda _: (20, 20))
    oldest, *_, newest = [connect() for _ in range(12)]
    assert bytes_until_closed(oldest) == 0
    newest.sendall(post(b"still here"))
    assert answer(newest.makefile("rb")) == b"still here"


def stalled(connection, size):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    connection.sendall(b"GET /%d HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n" % size)
    connection.recv(1)
    return connection


def test_a_client_that_does_not_read_is_timed_out(connect, monkeypatch):
    monkeypatch.setattr(connections, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(connections, "UNREAD_SECONDS", 0.5)
    connection = stalled(connect(), 20_000_000)
    wait_until(lambda: connections.Connection._unread)
    wait_until(lambda: not connections.Connection._unread)
    assert bytes_until_closed(connection) < 20_000_000


def test_unread_answers_together_are_bounded_and_the_oldest_goes(connect, monkeypatch):
    monkeypatch.setattr(connections, "UNREAD_SECONDS", 600)
    first, second = (stalled(connect(), 30_000_000) for _ in range(2))
    assert bytes_until_closed(second) > 30_000_000
    assert bytes_until_closed(first) < 30_000_000
