"""Uvicorn's fast HTTP parser, with a limit on the head, errors in JSON, and fewer writes."""

import json
from asyncio import Transport
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from siren_service import limits

HEAD_BYTES = 2**17
URL_TOO_LONG = "it is too long: send long lists in a POST body"


class _OneWrite:
    """Sends a response's head with its body. A system call costs more than a cached list."""

    __slots__ = ("_head", "_transport")

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        elif self._head:
            self._transport.write(self._head + data)
            self._head = b""
        else:
            self._transport.write(data)

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)


class BoundedProtocol(HttpToolsProtocol):
    url = b""
    _head_bytes: int | None = None  # None once the head is complete

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if len(self.url) > limits.URL_BYTES:
            raise ValueError(URL_TOO_LONG)
        super().on_headers_complete()
        if self.cycle and self.cycle.scope is self.scope and self.scope["method"] != "HEAD":
            self.cycle.transport = cast(Transport, _OneWrite(self.transport))

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response("the headers are over 128 KiB")

    def send_400_response(self, msg: str) -> None:
        status, problem = "400 Bad Request", {"field": "request", "message": msg}
        if len(self.url) > limits.URL_BYTES:
            status, problem = "414 URI Too Long", {"field": "url", "message": URL_TOO_LONG}
        body = json.dumps({"detail": [problem]})
        headers = (
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close"
        )
        self.transport.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}".encode())
        self.transport.close()
