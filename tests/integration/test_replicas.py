import pytest

from harness.process import HOST, wait_for
from harness.proxy import pool
from harness.topologies import QUICK_SYNC, info, replica_of


def calls(server, command):
    line = info(server, "commandstats").get(f"cmdstat_{command}", "calls=0")
    return int(line.split(",")[0].removeprefix("calls="))


def start(lab, primary, replicas, **settings):
    config = pool("redis", [primary], **settings)
    config["servers"][0]["replicas"] = [replica.address for replica in replicas]
    return lab.proxy({"p": config})


@pytest.fixture
def primary(lab):
    return lab.redis(*QUICK_SYNC)


def test_reads_stay_on_the_primary_by_default(lab, primary):
    replica = replica_of(lab, primary)
    start(lab, primary, [replica]).connect().call("GET", "k")
    assert (calls(primary, "get"), calls(replica, "get")) == (1, 0)


def test_only_plain_reads_are_spread_over_replicas(lab, primary):
    replicas = [replica_of(lab, primary) for _ in range(2)]
    proxy = start(lab, primary, replicas, read_from="replicas")
    for _ in range(4):
        proxy.connect().call("GET", "k")
    assert [calls(server, "get") for server in (primary, *replicas)] == [0, 2, 2]

    wire = proxy.connect()
    wire.pipeline([("HSET", "h", "a", 1), ("HSCAN", "h", 0), ("SCAN", 0)])
    wire.pipeline([("MULTI",), ("HLEN", "h"), ("EXEC",), ("WATCH", "h"), ("HKEYS", "h")])
    assert [calls(primary, name) for name in ("hscan", "scan", "hlen", "hkeys")] == [1, 1, 1, 1]


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_read_that_a_replica_fails_is_answered_by_the_primary(lab, primary, fault):
    primary.call("SET", "k", "v")
    replica = replica_of(lab, primary)
    wire = start(lab, primary, [replica], read_from="replicas", timeout=1000).connect()
    assert wire.call("GET", "k") == b"v"
    getattr(replica, fault)()
    assert wire.pipeline([("GET", "k")] * 20) == [b"v"] * 20


def test_a_replica_of_another_primary_is_never_read(lab, primary):
    stranger = lab.redis(*QUICK_SYNC)
    stranger.call("SET", "k", "theirs")
    primary.call("SET", "k", "ours")
    proxy = start(lab, primary, [replica_of(lab, stranger)], read_from="replicas")
    assert proxy.connect().call("GET", "k") == b"ours"


def test_a_replica_is_read_only_while_it_is_in_sync(lab, primary):
    primary.call("SET", "k", "old")
    replica = replica_of(lab, primary)
    wire = start(lab, primary, [replica], read_from="replicas").connect()
    replica.call("REPLICAOF", "NO", "ONE")
    wire.call("SET", "k", "new")
    wait_for(lambda: wire.call("GET", "k") == b"new")

    replica.call("REPLICAOF", HOST, primary.port)
    before = calls(replica, "get")
    wait_for(lambda: wire.call("GET", "k") == b"new" and calls(replica, "get") > before)
