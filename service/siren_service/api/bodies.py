"""Reading a request's body within the limits, before any parser builds objects from it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import numpy as np
from starlette.types import Message, Receive, Send

from siren_service import limits
from siren_service.api.problems import Refusal
from siren_service.errors import Overloaded
from siren_service.serving.pacing import Pacer

PATIENCE_SECONDS = 30
SMALL_BYTES = 2**15  # a body that is parsed in well under a millisecond
HELD_BYTES = 16 * limits.BODY_BYTES  # of all bodies. Small ones may take twice as much
PARSED_BYTES = limits.BODY_BYTES * 3 // 2  # of large bodies, whose objects take 20 times that
MOST_CONTAINERS = 15 * limits.BATCH  # an item is an object, with arrays and another object
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_TOO_LARGE = f"the limit is {limits.BODY_BYTES // 2**20} MiB"


def has_body(headers: Mapping[bytes, bytes]) -> bool:
    return b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"


class Bodies:
    """Counts the bytes that have arrived, and lets only a few large bodies be parsed at a time."""

    def __init__(self) -> None:
        self._held = self._parsed = 0
        self._has_room = asyncio.Event()

    @asynccontextmanager
    async def read(
        self, receive: Receive, send: Send, headers: Mapping[bytes, bytes], pacer: Pacer
    ) -> AsyncIterator[tuple[Receive, Send]]:
        """Yields what the app is to use in place of `receive` and `send`."""
        body, parsed = bytearray(), 0
        pending: list[Message] = []

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        def make_room() -> None:
            nonlocal parsed
            self._parsed, parsed = self._parsed - parsed, 0
            self._has_room.set()

        async def respond(message: Message) -> None:
            make_room()  # a client that is slow to read must not keep others waiting
            await send(message)

        try:
            await self._receive(body, receive, headers)
            if is_large := len(body) > SMALL_BYTES:
                while self._parsed + len(body) > PARSED_BYTES:
                    self._has_room.clear()
                    await self._has_room.wait()
                self._parsed += (parsed := len(body))
                await pacer.step()
            check_shape(body)
            pending.append({"type": "http.request", "body": bytes(body)})
            if is_large:
                await pacer.step()
            yield replay, respond if is_large else send
        finally:
            self._held -= len(body)
            make_room()

    async def _receive(
        self, body: bytearray, receive: Receive, headers: Mapping[bytes, bytes]
    ) -> None:
        if int(headers.get(b"content-length", 0)) > limits.BODY_BYTES:
            raise Refusal(413, "body", _TOO_LARGE)
        more = True
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise Refusal(400, "body", "the connection closed before it ended")
                    part, more = message.get("body", b""), message.get("more_body", False)
                    body += part
                    self._held += len(part)
                    if len(body) > limits.BODY_BYTES:
                        raise Refusal(413, "body", _TOO_LARGE)
                    if self._held > (HELD_BYTES if len(body) > SMALL_BYTES else 2 * HELD_BYTES):
                        raise Overloaded
        except TimeoutError:
            raise Refusal(408, "body", f"it did not arrive in {PATIENCE_SECONDS} seconds") from None
        media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if body and media_type != b"application/json":
            raise Refusal(415, "Content-Type", "send `Content-Type: application/json`")


def check_shape(body: bytearray) -> None:
    if b"\0" in body:  # Python's parser would take UTF-16, whose brackets are not counted here
        raise Refusal(422, "body", "JSON must be UTF-8")
    if body.count(b"[") + body.count(b"{") <= limits.NESTING:
        return
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    brackets = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    if np.cumsum(2 * opens[: 2 * MOST_CONTAINERS] - 1).max(initial=0) > limits.NESTING:
        raise Refusal(422, "body", f"the limit is {limits.NESTING} levels of nesting")
    if np.count_nonzero(opens) > MOST_CONTAINERS:
        raise Refusal(
            422,
            "body",
            f"the limit is {limits.BATCH} entries, with {MOST_CONTAINERS} objects and arrays",
        )
