import asyncio

import redis as redis_client

from siren_service.serving.cache import MISSES_BEFORE_SAMPLING, PREFIX, SAMPLED_ONE_IN, ListCache
from siren_service.settings import load_settings


def test_a_redis_that_never_has_a_list_is_only_sampled_until_it_has_one(redis, monkeypatch):
    async def lookups():
        cache = ListCache(load_settings(redis_url=redis.url, cache_mb=0))
        await cache.get([b"absent"] * MISSES_BEFORE_SAMPLING)
        found = [await cache.get([b"present"]) for _ in range(2 * SAMPLED_ONE_IN)]
        await cache.close()
        return found

    monkeypatch.setattr("siren_service.serving.cache.PATIENCE_SECONDS", 30)
    redis_client.Redis.from_url(redis.url).set(PREFIX + b"present", b"list")
    skipped = SAMPLED_ONE_IN - 2
    assert asyncio.run(lookups()) == [[b""]] * skipped + [[b"list"]] * (SAMPLED_ONE_IN + 2)
