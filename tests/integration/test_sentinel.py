import time

import pytest

from harness.counting import Counting
from harness.pressure import at_most
from harness.process import wait_for
from harness.topologies import QUICK_SYNC, Sentinel, info, replica_of, sentinel_pool


def knows_replica(sentinel):
    replicas = sentinel.call("SENTINEL", "REPLICAS", "m0")
    return replicas and b"ok" in replicas[0]


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_writes_resume_when_sentinel_replaces_a_lost_primary(lab, fault):
    primaries = [lab.redis(*QUICK_SYNC) for _ in range(2)]
    replica = replica_of(lab, primaries[0])
    sentinel = lab.start(Sentinel(lab.folder(), primaries, password="watcher"))
    wait_for(lambda: knows_replica(sentinel))
    config = sentinel_pool([sentinel], 2, sentinel_auth={"password": "watcher"}, timeout="60s")
    proxy = lab.proxy({"p": config})
    failing, healthy = proxy.key_on("s0"), proxy.key_on("s1")
    announcements = sentinel.connect()
    announcements.call("SUBSCRIBE", "+switch-master")

    with (
        Counting(proxy, [failing], may_lose_writes=True) as hit,
        Counting(proxy, [healthy]) as spared,
    ):
        wait_for(lambda: replica.call("GET", failing))
        getattr(primaries[0], fault)()
        announcements.reply()
        announced = time.monotonic()
        wait_for(lambda: hit.succeeded_at[failing] > announced, every=0.001)
        recovery = time.monotonic() - announced

    at_most("ms after the announcement", 1000 * recovery, 500)
    assert not spared.errors
    assert all(error.startswith("ERR server s0") for error in hit.errors)
    assert replica.call("GET", failing) == proxy.connect().call("GET", failing)


def test_a_server_that_is_not_a_primary_gets_no_write(lab):
    claimed, real = lab.redis(), lab.redis(*QUICK_SYNC)
    claimed.call("CONFIG", "SET", "replica-read-only", "no")
    claimed.call("REPLICAOF", *real.address.split(":"))
    sentinel = lab.start(Sentinel(lab.folder(), [claimed], quorum=2))
    wire = lab.proxy({"p": sentinel_pool([sentinel], 1)}).connect()
    assert "it is not a primary" in wire.call("SET", "k", "v")

    claimed.call("REPLICAOF", "NO", "ONE")
    wait_for(lambda: wire.call("SET", "k", "v") == "OK")


def test_the_pool_serves_and_reloads_with_every_sentinel_down(lab):
    primary = lab.redis()
    sentinels = [lab.start(Sentinel(lab.folder(), [primary])) for _ in range(2)]
    sentinels[0].kill()
    proxy = lab.proxy({"p": sentinel_pool(sentinels, 1)})
    wire = proxy.connect()
    assert wire.call("INCR", "k") == 1
    sentinels[1].kill()
    proxy.reload()
    assert wire.call("INCR", "k") == 2


def test_a_pool_that_starts_before_its_sentinel_serves_once_it_is_up(lab):
    sentinel = lab.keep(Sentinel(lab.folder(), [lab.redis()]))
    wire = lab.proxy({"p": sentinel_pool([sentinel], 1)}).connect()
    assert wire.call("PING") == "PONG"
    assert "not been discovered" in wire.call("GET", "k")
    sentinel.start()
    wait_for(lambda: wire.call("SET", "k", "v") == "OK")


def test_replicas_that_sentinel_knows_are_read(lab):
    primary = lab.redis(*QUICK_SYNC)
    replica = replica_of(lab, primary)
    sentinel = lab.start(Sentinel(lab.folder(), [primary]))
    proxy = lab.proxy({"p": sentinel_pool([sentinel], 1, read_from="replicas")})
    wire = proxy.connect()
    wait_for(lambda: wire.call("GET", "k") is None and "cmdstat_get" in info(replica, "all"))
    assert proxy.metric("server_up", pool="p") == 2
