"""Finished lists: a small cache in the process, in front of the Redis that workers share.

A key names everything that the list depends on, so nothing is ever invalidated.
"""

import asyncio
import time
from collections.abc import Awaitable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from cachetools import LRUCache

from siren_model.errors import InputError
from siren_service import RELEASE
from siren_service.logs import log
from siren_service.settings import ServiceSettings

if TYPE_CHECKING:
    from redis.asyncio import Redis

T = TypeVar("T")

EXPIRY_SECONDS = 600
PATIENCE_SECONDS = 0.1  # computing a list is quicker than waiting longer
REST_SECONDS = 5.0
# Asking costs half as much as computing a list, and a lone worker never finds one.
MISSES_BEFORE_SAMPLING, SAMPLED_ONE_IN = 500, 20
LARGEST_ENTRY = 2**18
PREFIX = f"siren:{RELEASE}:".encode()


class ListCache:
    def __init__(self, settings: ServiceSettings) -> None:
        self._local: LRUCache[bytes, bytes] = LRUCache(
            settings.cache_mb * 2**20 // 3, lambda entry: len(entry) + 300
        )
        self._redis = _connect(url) if (url := settings.secret("redis_url")) else None
        self._resting_until = 0.0
        self._misses_in_a_row = self._lookups = 0
        self._unsent: dict[bytes, bytes] = {}
        self._sender: asyncio.Task[None] | None = None

    @property
    def redis_is_up(self) -> bool | None:
        return None if self._redis is None else not self._resting_until

    async def get(self, keys: Sequence[bytes]) -> list[bytes]:
        """Empty where there is none."""
        entries = [self._local.get(key, b"") for key in keys]
        missing = [at for at, entry in enumerate(entries) if not entry]
        if missing and self._redis and self._is_worth_asking():
            self._misses_in_a_row += len(missing)
            shared = await self._ask(self._redis.mget([PREFIX + keys[at] for at in missing]))
            for at, entry in zip(missing, shared or (), strict=False):
                if isinstance(entry, bytes):
                    entries[at], self._misses_in_a_row = entry, 0
                    self._keep(keys[at], entry)
        return entries

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        for key, entry in entries.items():
            self._keep(key, entry)
            if self._redis and not self._resting_until and len(entry) <= LARGEST_ENTRY:
                self._unsent[PREFIX + key] = entry
        if self._redis and self._unsent and self._sender is None:
            self._sender = asyncio.create_task(self._send(self._redis))

    async def probe(self) -> None:
        """Requests leave a failed Redis alone until this finds it well."""
        if self._redis and time.monotonic() >= self._resting_until:
            pong = await self._ask(self._redis.execute_command("PING"))  # type: ignore[no-untyped-call]
            if pong and self._resting_until:
                log.info("Redis is back")
                self._resting_until = 0.0

    async def close(self) -> None:
        if self._redis:
            await self._ask(self._redis.aclose())

    def _is_worth_asking(self) -> bool:
        self._lookups += 1
        return not self._resting_until and (
            self._misses_in_a_row < MISSES_BEFORE_SAMPLING or self._lookups % SAMPLED_ONE_IN == 0
        )

    def _keep(self, key: bytes, entry: bytes) -> None:
        if self._local.maxsize and len(entry) <= LARGEST_ENTRY:
            self._local[key] = entry

    async def _send(self, redis: Redis) -> None:
        await asyncio.sleep(0.03)  # many lists to one round trip
        entries, self._unsent, self._sender = self._unsent, {}, None
        # One command: the client spends far longer on each of a pipeline's than Redis does.
        script = "for n, key in ipairs(KEYS) do redis.call('SETEX', key, ARGV[1], ARGV[n + 1]) end"
        arguments: list[Any] = [*entries, EXPIRY_SECONDS, *entries.values()]
        await self._ask(redis.eval(script, len(entries), *arguments))

    async def _ask(self, command: Awaitable[T]) -> T | None:
        from redis import RedisError

        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await command
        except (RedisError, OSError) as error:
            if not self._resting_until:
                log.warning("Redis failed (%s), so lists are not shared", type(error).__name__)
            self._resting_until = time.monotonic() + REST_SECONDS
            return None


def _connect(url: str) -> Redis:
    from redis.asyncio import Redis
    from redis.asyncio.retry import Retry
    from redis.backoff import NoBackoff

    try:
        return Redis.from_url(url, retry=Retry(NoBackoff(), 1), socket_timeout=None)
    except ValueError:
        raise InputError("SIREN_REDIS_URL is not a valid redis:// URL") from None
