"""Finished lists: a small cache in the process, in front of the Redis that workers share.

A key names everything that the list depends on, so nothing is ever invalidated.
"""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from cachetools import LRUCache

from siren_model.errors import InputError
from siren_service import RELEASE
from siren_service.logs import log
from siren_service.serving.requests import Listing
from siren_service.settings import ServiceSettings

if TYPE_CHECKING:
    from redis.asyncio import Redis

EXPIRY_SECONDS = 600
PATIENCE_SECONDS = 0.1  # of a request: computing a list is quicker than waiting longer
TIMEOUT_SECONDS = 2.0  # of a command, which may first have to connect
REST_SECONDS = 5.0
# Asking costs half as much as computing a list, and a lone worker never finds one.
MISSES_BEFORE_SAMPLING, SAMPLED_ONE_IN = 500, 20
LARGEST_ENTRY = 2**18
# The braces put all keys in one slot of a Redis cluster, so that one command can name many.
PREFIX = f"siren:{{lists}}:{RELEASE}:".encode()
# One command: the client spends far longer on each of a pipeline's than Redis does.
SET_ALL = "for n, key in ipairs(KEYS) do redis.call('SETEX', key, ARGV[1], ARGV[n + 1]) end"


class ListCache:
    def __init__(self, settings: ServiceSettings) -> None:
        self._local: LRUCache[bytes, Listing] = LRUCache(
            settings.cache_mb * 2**20 // 3, lambda listing: listing.nbytes
        )
        self._url = self._node_url = settings.secret("redis_url")
        self._redis = connect(self._url) if self._url else None
        self._resting_until = 0.0
        self._misses_in_a_row = self._lookups = 0
        self._unsent: dict[bytes, bytes] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def redis_is_up(self) -> bool | None:
        return None if self._redis is None else not self._resting_until

    async def get(self, keys: Sequence[bytes]) -> list[Listing | None]:
        entries = [self._local.get(key) for key in keys]
        missing = [at for at, entry in enumerate(entries) if not entry]
        if missing and self._redis and self._is_worth_asking():
            self._misses_in_a_row += len(missing)
            asked = self._start(self._redis.mget([PREFIX + keys[at] for at in missing]))
            # Not cancelled when late, which would cut a distant server's handshake every time.
            await asyncio.wait([asked], timeout=PATIENCE_SECONDS)
            if not asked.done():
                self._rest("it is slow")
                return entries
            for at, packed in zip(missing, asked.result() or (), strict=False):
                if isinstance(packed, bytes):
                    with suppress(ValueError, TypeError):  # it is not a list
                        entries[at] = listing = Listing.unpack(packed)
                        self._misses_in_a_row = 0
                        self._keep(keys[at], listing)
        return entries

    def put(self, key: bytes, listing: Listing) -> None:
        self._keep(key, listing)
        if (
            self._redis
            and not self._resting_until
            and len(packed := listing.pack()) <= LARGEST_ENTRY
        ):
            if not self._unsent:
                self._start(self._send(self._redis))
            self._unsent[PREFIX + key] = packed

    async def probe(self) -> None:
        """Requests leave a failed Redis alone until this finds it well."""
        if self._redis and time.monotonic() >= self._resting_until:
            answer = await self._ask(self._redis.mget([PREFIX]))
            if answer and self._resting_until:
                log.info("Redis is back")
                self._resting_until = 0.0

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._redis:
            await self._ask(self._redis.aclose())

    def _is_worth_asking(self) -> bool:
        self._lookups += 1
        return not self._resting_until and (
            self._misses_in_a_row < MISSES_BEFORE_SAMPLING or self._lookups % SAMPLED_ONE_IN == 0
        )

    def _keep(self, key: bytes, listing: Listing) -> None:
        with suppress(ValueError):  # larger than the whole cache
            self._local[key] = listing

    async def _send(self, redis: Redis) -> None:
        await asyncio.sleep(0.03)  # many lists to one round trip
        entries, self._unsent = self._unsent, {}
        arguments: list[Any] = [*entries, EXPIRY_SECONDS, *entries.values()]
        await redis.eval(SET_ALL, len(entries), *arguments)

    def _start[T](self, command: Awaitable[T]) -> asyncio.Task[T | None]:
        task = asyncio.create_task(self._ask(command))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _ask[T](self, command: Awaitable[T]) -> T | None:
        from redis.exceptions import MovedError

        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await command
        except MovedError as moved:  # a cluster names the node that has the slot
            url = urlsplit(self._url)
            host = f"[{moved.host}]" if ":" in moved.host else moved.host or url.hostname
            address = "".join([*url.netloc.rpartition("@")[:2], f"{host}:{moved.port}"])
            self._replace_client(url._replace(netloc=address).geturl())
        except Exception as error:  # whatever is wrong with Redis, the list can be computed
            self._rest(f"{type(error).__name__}: {error}")
            self._replace_client(self._url)  # a cluster's node may be gone for good
        return None

    def _replace_client(self, url: str) -> None:
        if self._redis and url != self._node_url:
            self._start(self._redis.aclose())
            self._redis, self._node_url = connect(url), url

    def _rest(self, cause: str) -> None:
        if not self._resting_until:
            log.warning("Redis failed (%s), so lists are not shared", cause)
        self._resting_until = time.monotonic() + REST_SECONDS


def connect(url: str) -> Redis:
    """Checks the URL and its options. Nothing is sent until the first command."""
    from redis import RedisError
    from redis.asyncio import Redis
    from redis.asyncio.retry import Retry
    from redis.backoff import NoBackoff

    try:
        redis = Redis.from_url(url, retry=Retry(NoBackoff(), 1), socket_timeout=None)
        redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
    except (TypeError, RedisError) as error:
        cause = str(error).rpartition("got an ")[2]
        raise InputError(f"SIREN_REDIS_URL: {cause}. For TLS, begin it with rediss://") from None
    except ValueError:  # its message could repeat a password
        raise InputError("SIREN_REDIS_URL is not a valid redis:// or rediss:// URL") from None
    return redis
