"""The cache of lists, with a Redis that is far away, a cluster, or wrongly named."""

import asyncio
import time
from contextlib import ExitStack

import pytest
import redis as redis_client

from siren_model.errors import InputError
from siren_service.serving import cache as module
from siren_service.serving.cache import MISSES_BEFORE_SAMPLING, PREFIX, SAMPLED_ONE_IN, ListCache
from siren_service.serving.requests import Listing
from siren_service.settings import load_settings
from support.servers import Redis, free_port, wait_until

LISTING = Listing("personal", ["a"], [1.5], 0, None, None)


def shared_cache(url):
    return ListCache(load_settings(redis_url=url, cache_mb=0))


async def comes_to_share(url):
    """Whether lists that one worker puts are found by another."""
    writer, reader, deadline = shared_cache(url), shared_cache(url), time.monotonic() + 30
    keys, found = [f"{url}-{n}".encode() for n in range(5)], []
    while found != [LISTING] * 5 and time.monotonic() < deadline:
        await asyncio.gather(writer.probe(), reader.probe())
        for key in keys:
            writer.put(key, LISTING)
        await asyncio.sleep(0.05)
        found = await reader.get(keys)
    await asyncio.gather(writer.close(), reader.close())
    return found == [LISTING] * 5 and reader.redis_is_up


def test_a_redis_that_never_has_a_list_is_only_sampled_until_it_has_one(redis, monkeypatch):
    async def lookups():
        cache = shared_cache(redis.url)
        await cache.get([b"absent"] * MISSES_BEFORE_SAMPLING)
        found = [await cache.get([b"present"]) for _ in range(2 * SAMPLED_ONE_IN)]
        await cache.close()
        return found

    monkeypatch.setattr(module, "PATIENCE_SECONDS", 30)
    redis_client.Redis.from_url(redis.url).set(PREFIX + b"present", LISTING.pack())
    skipped = SAMPLED_ONE_IN - 2
    assert asyncio.run(lookups()) == [[None]] * skipped + [[LISTING]] * (SAMPLED_ONE_IN + 2)


def test_a_redis_whose_handshake_outlasts_a_requests_patience_is_used(redis, monkeypatch):
    async def forward(reader, writer):
        while data := await reader.read(2**16):
            await asyncio.sleep(0.025)
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        answers, commands = await asyncio.open_connection("127.0.0.1", redis.port)
        await asyncio.gather(forward(reader, commands), forward(answers, writer))

    async def run():
        server = await asyncio.start_server(relay, "127.0.0.1", port := free_port())
        try:
            return await comes_to_share(f"redis://127.0.0.1:{port}/1")
        finally:
            server.close()

    monkeypatch.setattr(module, "REST_SECONDS", 0.1)
    assert asyncio.run(run())


def test_an_account_that_may_only_use_keys_under_siren_is_enough(redis):
    rights = ("on", ">secret", "~siren:*", "+@all")
    redis_client.Redis.from_url(redis.url).execute_command("ACL", "SETUSER", "limited", *rights)
    assert asyncio.run(comes_to_share(redis.url.replace("//", "//limited:secret@")))


def test_a_cluster_is_used_through_any_of_its_nodes(monkeypatch):
    monkeypatch.setattr(module, "REST_SECONDS", 0.1)
    with ExitStack() as stack:
        buses = [free_port(), free_port()]
        cluster = ("--cluster-enabled", "yes", "--cluster-node-timeout", "500", "--cluster-port")
        nodes = [stack.enter_context(Redis(*cluster, str(bus))) for bus in buses]
        first, second = (redis_client.Redis.from_url(node.url) for node in nodes)
        first.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
        second.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
        first.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[1].port, buses[1])
        for client in (first, second):
            wait_until(lambda c=client: c.cluster("info")["cluster_state"] == "ok")
        assert [asyncio.run(comes_to_share(node.url)) for node in nodes] == [True, True]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://:secret@127.0.0.1?ssl=true", "'ssl'.*rediss://"),
        ("redis://:secret@127.0.0.1?sockettimeout=1", "'sockettimeout'"),
        ("http://:secret@127.0.0.1", "not a valid"),
        ("redis://:secret@127.0.0.1:port", "not a valid"),
    ],
)
def test_a_bad_url_is_named_without_its_password(url, cause):
    with pytest.raises(InputError, match=f"SIREN_REDIS_URL.*{cause}") as refusal:
        module.connect(url)
    assert "secret" not in str(refusal.value)
