"""Limits on a connection that uvicorn does not have: on time, on the head, and on unread answers.

`Connection` stands between the socket and uvicorn's protocol, and knows each of them only
through asyncio's `Protocol` and `Transport`.
"""

import asyncio
import json
import re
import resource
from contextlib import suppress
from http import HTTPStatus
from typing import Any, ClassVar, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from siren_service import limits

HEAD_SECONDS = 10  # for a request's head to arrive, and for a new connection's first one
BODY_SECONDS = 60  # the gateway answers a slow body earlier. This ends one that goes on after that
ANSWER_SECONDS = 600
UNREAD_SECONDS = 10  # for a client to take any more of its answer
UNREAD_BYTES = 32 * 2**20  # of all answers together
CHECK_SECONDS = 2

_UPGRADE = re.compile(rb"^upgrade:[^\r]*\r\n", re.IGNORECASE | re.MULTILINE)
_has_long_url = re.compile(rb"\s*[A-Z]+ \S{%d}" % (limits.URL_BYTES + 1)).match


def allow_many_connections() -> None:
    """Each takes a file descriptor, and a shell's limit on those is often 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports no hard limit, and has one
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


class _JoinedWrites:
    """A transport that sends an answer's head with its body. Two packets take twice as long."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing
        self.expects_bodies = True  # until a HEAD request comes

    def write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        elif self.expects_bodies and data.startswith(b"HTTP/1.1 200 "):
            self._head = data
            return
        self._transport.write(data)

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)


class Connection(asyncio.Protocol):
    # Ordered sets, the oldest first.
    _silent: ClassVar[dict[Connection, None]] = {}  # no request has come yet
    _unread: ClassVar[dict[Connection, None]] = {}  # an answer waits for the client to read

    def __init__(self, **options: Any) -> None:
        self._http: asyncio.Protocol = HttpToolsProtocol(**options)
        self._parser = self._new_parser()  # only tells where heads and bodies end
        self._awaits_head, self._heads_seen = True, 0
        self._held = bytearray()  # the start of a head
        self._seconds_left = HEAD_SECONDS
        self._unread_bytes = self._unread_seconds = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = asyncio.get_running_loop().call_later(CHECK_SECONDS, self._check)
        self._writes = _JoinedWrites(self._transport)
        self._http.connection_made(cast(asyncio.Transport, self._writes))
        self._silent[self] = None
        if len(self._silent) > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
            next(iter(self._silent))._drop()

    def connection_lost(self, error: Exception | None) -> None:
        self._forget()
        self._http.connection_lost(error)
        del self._parser  # it refers back to this object

    def data_received(self, data: bytes) -> None:
        awaited_head, heads_seen, held = self._awaits_head, self._heads_seen, self._held
        if awaited_head and not held:
            self._seconds_left = HEAD_SECONDS
        held += data
        if awaited_head and len(held) > limits.URL_BYTES and _has_long_url(held):
            self._refuse(414, "url", "it is too long: send long lists in a POST body")
            return
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(len(held) - len(data) + upgrade.args[0])
        except HttpParserError:
            self._refuse(400, "request", "it is not valid HTTP/1.1")
        else:
            if not awaited_head or self._heads_seen > heads_seen:
                self._held = bytearray()
                self._http.data_received(bytes(held))
            elif len(held) > limits.HEAD_BYTES:
                self._refuse(400, "request", f"the headers are over {limits.HEAD_BYTES >> 10} KiB")

    def pause_writing(self) -> None:
        self._http.pause_writing()
        self._unread[self] = None
        total = sum(each._transport.get_write_buffer_size() for each in self._unread)
        for oldest in list(self._unread)[:-1]:
            if total <= UNREAD_BYTES:
                break
            total -= oldest._transport.get_write_buffer_size()
            oldest._drop()

    def resume_writing(self) -> None:
        self._unread.pop(self, None)
        self._unread_seconds = 0
        self._http.resume_writing()

    def on_headers_complete(self) -> None:
        """Called by the parser."""
        if not self._heads_seen:
            self._silent.pop(self, None)
        if self._parser.get_method() == b"HEAD":
            self._writes.expects_bodies = False
        self._heads_seen += 1
        self._awaits_head, self._seconds_left = False, BODY_SECONDS

    def on_message_complete(self) -> None:
        """Called by the parser."""
        self._awaits_head, self._seconds_left = True, ANSWER_SECONDS

    def _new_parser(self) -> HttpRequestParser:
        parser = HttpRequestParser(self)
        parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own
        return parser

    def _decline_upgrade(self, head_end: int) -> None:
        """Java's client offers HTTP/2 with each request. The parser would then skip the body."""
        head, removed = _UPGRADE.subn(b"", self._held[:head_end])
        if not removed:
            self._refuse(400, "request", "this is not a proxy")
            return
        request = head + self._held[head_end:]
        self._parser, self._held, self._awaits_head = self._new_parser(), bytearray(), True
        self.data_received(request)

    def _check(self) -> None:
        self._seconds_left -= CHECK_SECONDS
        unread = self._transport.get_write_buffer_size()
        is_stuck = unread > 0 and unread == self._unread_bytes
        self._unread_seconds = self._unread_seconds + CHECK_SECONDS if is_stuck else 0
        self._unread_bytes = unread
        if self._seconds_left < 0 or self._unread_seconds >= UNREAD_SECONDS:
            self._drop()
        else:
            self._timer = asyncio.get_running_loop().call_later(CHECK_SECONDS, self._check)

    def _refuse(self, status: int, field: str, message: str) -> None:
        body = json.dumps({"detail": [{"field": field, "message": message}]})
        self._transport.write(
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
        )
        self._transport.close()

    def _drop(self) -> None:
        self._forget()
        self._transport.abort()

    def _forget(self) -> None:
        self._timer.cancel()
        self._silent.pop(self, None)
        self._unread.pop(self, None)
