"""Reading a request's body within the limits, before any parser builds objects from it."""

import asyncio
from collections.abc import Mapping

import numpy as np
from starlette.types import Receive

from siren_service import limits
from siren_service.api.problems import Refusal

PATIENCE_SECONDS = 30
MOST_CONTAINERS = 2 * limits.BATCH + limits.NESTING  # an item is an object with one array
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_TOO_LARGE = f"the limit is {limits.BODY_BYTES // 2**20} MiB"


def declared_size(headers: Mapping[bytes, bytes]) -> int:
    """The most that the body can take."""
    if b"transfer-encoding" in headers:
        return limits.BODY_BYTES
    size = int(headers.get(b"content-length", 0))
    if size > limits.BODY_BYTES:
        raise Refusal(413, "body", _TOO_LARGE)
    return size


async def read_body(receive: Receive, headers: Mapping[bytes, bytes]) -> bytes:
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise Refusal(400, "body", "the connection closed before it ended")
                body += message.get("body", b"")
                more = message.get("more_body", False)
                if len(body) > limits.BODY_BYTES:
                    raise Refusal(413, "body", _TOO_LARGE)
    except TimeoutError:
        raise Refusal(408, "body", f"it did not arrive in {PATIENCE_SECONDS} seconds") from None
    media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    if body and media_type != b"application/json":
        raise Refusal(415, "Content-Type", "send `Content-Type: application/json`")
    _check_shape(body)
    return bytes(body)


def _check_shape(body: bytearray) -> None:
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
        raise Refusal(422, "body", f"the limit is {limits.BATCH} entries in a batch")
