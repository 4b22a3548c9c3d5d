"""What every request passes first: its id, the key, the limits, and afterwards log and metrics."""

import asyncio
import random
import re
import sys
import time
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from siren_service import limits, logs, metrics
from siren_service.api import access, bodies, problems
from siren_service.api.problems import Refusal
from siren_service.api.shortcuts import shortcut
from siren_service.errors import Overloaded
from siren_service.keys import KeyRing
from siren_service.settings import ServiceSettings

BODY_BYTES_IN_FLIGHT = 16 * limits.BODY_BYTES
PATH_BYTES = 8_192
METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE"))
_is_request_id = re.compile(rb"[\w.:-]{1,64}").fullmatch


class Gateway:
    def __init__(self, app: ASGIApp, settings: ServiceSettings, keys: KeyRing) -> None:
        self._app, self._settings, self._keys = app, settings, keys
        self._in_flight = self._body_bytes = 0
        self._log_lines: list[bytes] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            self._flush_log()
            return
        started, status = time.perf_counter(), 0
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and _is_request_id(request_id)):
            request_id = b"%016x" % random.getrandbits(64)
        logs.request_id.set(request_id.decode())

        async def respond(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            await self._handle(scope, headers, receive, respond)
        except Exception as error:
            response = problems.explain(error)
            if response.status_code == 500:
                logs.log.exception("a request failed")
            if not status:
                await response(scope, receive, respond)
        self._record(scope, status, time.perf_counter() - started)

    async def _handle(
        self, scope: Scope, headers: dict[bytes, bytes], receive: Receive, send: Send
    ) -> None:
        if len(scope["raw_path"]) > PATH_BYTES:
            raise Refusal(414, "url", f"an id has at most {limits.ID_LENGTH} characters")
        # Routes match the path as it was sent, so that an id's %2F is not taken for a slash.
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        scope["siren.admin"] = access.admit(self._keys, path, headers)
        size = bodies.declared_size(headers)
        is_full = self._in_flight >= self._settings.max_in_flight
        if (is_full or self._body_bytes + size > BODY_BYTES_IN_FLIGHT) and (
            size or not path.startswith("/health/")
        ):
            raise Overloaded
        self._in_flight += 1
        self._body_bytes += size
        try:
            body = await bodies.read_body(receive, headers) if size else b""
            if not await shortcut(scope, body, send):
                await self._app(scope, _replay(body, receive), send)
        finally:
            self._in_flight -= 1
            self._body_bytes -= size

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """By the route's pattern: no id or key of a request reaches a log or a metric."""
        route = scope.get("siren.route") or getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        metrics.latency(method, route, status).observe(seconds)
        if status < 400 and (not self._settings.access_log or route.startswith("/health/")):
            return
        if not self._log_lines:
            asyncio.get_running_loop().call_later(0.05, self._flush_log)
        fields = {
            "request_id": logs.request_id.get(),
            "method": method,
            "route": route,
            "status": status,
            "ms": round(seconds * 1000, 2),
        }
        self._log_lines.append(
            logs.log_line("info" if status < 500 else "error", "request", fields)
        )

    def _flush_log(self) -> None:
        lines, self._log_lines = self._log_lines, []
        # Writes of up to 4 KiB reach a pipe whole, so workers do not split each other's lines.
        with suppress(OSError):
            for start in range(0, len(lines), 15):
                sys.stderr.write(b"\n".join([*lines[start : start + 15], b""]).decode())


def _replay(body: bytes, receive: Receive) -> Receive:
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay
