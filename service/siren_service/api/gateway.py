"""The middleware that every request passes: its id, the key, the limits, then log and metrics."""

import random
import re
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from siren_service import limits, logs, metrics
from siren_service.api import access, problems
from siren_service.api.bodies import Bodies, has_body
from siren_service.api.problems import Refusal
from siren_service.errors import Overloaded
from siren_service.keys import KeyRing
from siren_service.settings import ServiceSettings

PATH_BYTES = 8_192
METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"))
_is_request_id = re.compile(rb"[\w.:-]{1,64}").fullmatch


class Gateway:
    def __init__(self, app: ASGIApp, settings: ServiceSettings, keys: KeyRing) -> None:
        self._app, self._settings, self._keys = app, settings, keys
        self._bodies, self._log = Bodies(), logs.AccessLog()
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            self._log.flush()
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
            if len(scope["raw_path"]) > PATH_BYTES:
                raise Refusal(414, "url", f"an id has at most {limits.ID_LENGTH} characters")
            # Routes match the path as it was sent, so that an id's %2F is not taken for a slash.
            path = scope["path"] = scope["raw_path"].decode("latin-1")
            scope["siren.admin"] = access.admit(self._keys, path, headers)
            if has_body(headers):
                pacer = scope["state"]["services"].worker.pacer
                async with self._bodies.read(receive, respond, headers, pacer) as channels:
                    await self._pass_on(scope, *channels)
            else:
                await self._pass_on(scope, receive, respond)
        except Exception as error:
            response = problems.explain(error)
            if status or response.status_code == 500:
                logs.log.exception("a request failed")
            if not status:
                await response(scope, receive, respond)
        self._record(scope, status, time.perf_counter() - started)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A request is in flight once it has arrived, so slow senders take no one's place."""
        is_full = self._in_flight >= self._settings.max_in_flight
        if is_full and not scope["path"].startswith("/health/"):
            raise Overloaded
        self._in_flight += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._in_flight -= 1

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """By the route's pattern: no id or key of a request reaches a log or a metric."""
        route = getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        metrics.latency(method, route, status).observe(seconds)
        if status >= 400 or (self._settings.access_log and not route.startswith("/health/")):
            self._log.add(method, route, status, seconds)
