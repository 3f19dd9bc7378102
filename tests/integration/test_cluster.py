import subprocess
import time

import pytest

from harness.counting import Counting
from harness.process import HOST, wait_for
from harness.topologies import Cluster, info, slot_of
from harness.wire import command


@pytest.fixture
def cluster(lab):
    return Cluster(lab)


def redis_cli(*args):
    subprocess.run(["redis-cli", "--cluster", *map(str, args)], check=True, capture_output=True)


def begin_move(slot, source, target):
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)


def move_key(key, source, target):
    assert source.call("MIGRATE", HOST, target.port, key, 0, 5000) == "OK"


def end_move(slot, source, target):
    for node in (target, source):
        assert node.call("CLUSTER", "SETSLOT", slot, "NODE", target.id) == "OK"


def test_keys_go_to_their_slots_and_other_commands_need_one_slot(lab, cluster):
    wire = lab.proxy({"p": cluster.pool()}).connect()
    keys = [key for i in range(3) for key in cluster.keys_on(i, 2)]
    assert wire.call("MSET", *(word for key in keys for word in (key, key))) == "OK"
    assert [node.call("DBSIZE") for node in cluster.primaries] == [2, 2, 2]
    assert wire.call("MGET", *keys) == [key.encode() for key in keys]
    assert wire.call("RENAME", *keys[:2]).startswith("CROSSSLOT")
    assert wire.call("RENAME", keys[0], f"{{{keys[0]}}}copy") == "OK"
    assert wire.call("SELECT", 1).startswith("ERR")
    assert b"cluster_enabled:0" in wire.call("INFO")
    assert not any("errorstat_MOVED" in info(node, "all") for node in cluster.primaries)


def test_a_half_moved_slot_is_served_in_order(lab, cluster):
    source, target, _ = cluster.primaries
    proxy = lab.proxy({"p": cluster.pool()})
    wire, blocked = proxy.connect(), proxy.connect()
    (tag,) = cluster.keys_on(0)
    moved, kept, queue = (f"{{{tag}}}{name}" for name in ("moved", "kept", "queue"))
    wire.call("MSET", moved, 10, kept, 20)
    blocked.send(command("BLPOP", queue, 0))
    wait_for(lambda: info(source, "clients")["blocked_clients"] == "1")
    begin_move(slot_of(tag), source, target)
    move_key(moved, source, target)

    assert wire.pipeline([("INCR", moved), ("INCR", kept), ("GET", moved)]) == [11, 21, b"11"]
    assert wire.pipeline([("MULTI",), ("INCR", moved), ("EXEC",)])[-1] == [12]
    wire.send(command("MGET", moved, kept) + command("INCR", kept))
    wait_for(lambda: {"errorstat_TRYAGAIN", "errorstat_ASK"} & info(source, "errorstats").keys())
    move_key(kept, source, target)
    end_move(slot_of(tag), source, target)
    assert [wire.reply(), wire.reply()] == [[b"12", b"21"], 22]

    wire.call("RPUSH", queue, "job")
    assert blocked.reply() == [queue.encode(), b"job"]


@pytest.mark.workers
def test_clients_see_nothing_of_resharding_to_a_new_node_and_back(lab, cluster):
    proxy = lab.proxy({"p": cluster.pool()}, workers=2)
    first, added = cluster.primaries[0], cluster.add_node()
    cluster.wait_until_agreed()
    keys = [key for key in cluster.keys_on(0, 3000) if slot_of(key) < 200]

    def reshard(source, target):
        redis_cli(
            *("reshard", first.address, "--cluster-from", source.id, "--cluster-to", target.id),
            *("--cluster-slots", 200, "--cluster-yes"),
        )

    with Counting(proxy, keys[::2]) as one, Counting(proxy, keys[1::2]) as other:
        wait_for(lambda: one.rounds and other.rounds)
        reshard(first, added)
        assert added.call("DBSIZE") == len(keys)
        wait_for(lambda: proxy.metric("server_up") == 4)
        reshard(added, first)
        redis_cli("del-node", first.address, added.id)
        wait_for(lambda: proxy.metric("server_up") == 3)
    assert one.errors + other.errors == []


def test_writes_resume_when_a_replica_takes_over_from_the_seed(lab, cluster):
    replica = cluster.add_replica(cluster.primaries[0])
    proxy = lab.proxy({"p": cluster.pool()})
    (key,) = cluster.keys_on(0)
    with Counting(proxy, [key], may_lose_writes=True) as load:
        wait_for(lambda: replica.call("DBSIZE"))
        cluster.primaries[0].kill()
        wait_for(lambda: replica.call("ROLE")[0] == b"master", timeout=40)
        promoted = time.monotonic()
        wait_for(lambda: load.succeeded_at[key] > promoted, every=0.001)
        print(f"ms after the promotion: {1000 * (time.monotonic() - promoted):.1f}")
    assert not [error for error in load.errors if error.startswith(("MOVED", "ASK"))]
    assert proxy.connect().call("GET", key) == replica.call("GET", key)


def test_a_cluster_with_a_password_is_read_from_its_replicas(lab, cluster):
    replica = cluster.add_replica(cluster.primaries[0])
    for node in cluster.nodes:
        node.call("ACL", "SETUSER", "proxy", "on", ">secret", "allkeys", "allcommands")
    login = {"user": "proxy", "password": "secret"}
    wire = lab.proxy({"p": cluster.pool(read_from="replicas", server_auth=login)}).connect()
    (key,) = cluster.keys_on(0)
    wire.call("SET", key, "v")
    wait_for(
        lambda: wire.call("GET", key) == b"v" and info(replica, "stats")["keyspace_hits"] != "0"
    )
    assert b"user=proxy" in replica.call("CLIENT", "LIST")
