"""What operators rely on holds whatever is behind a pool."""

import json
from types import SimpleNamespace

import pytest

from harness.certificates import Authority
from harness.counting import Counting
from harness.process import HOST, free_port, wait_for
from harness.proxy import pool
from harness.topologies import SLOTS, Sentinel, sentinel_pool


def test_reloads_under_load_lose_nothing(any_redis):
    any_redis.config["pools"]["p"].pop("read_from", None)
    any_redis.reload()
    with Counting(any_redis, any_redis.spread_keys(6)) as load:
        for timeout in range(5001, 5006):
            any_redis.config["pools"]["p"]["timeout"] = timeout
            any_redis.reload()
            wait_for(lambda before=load.rounds: load.rounds > before)
    assert load.errors == []


def test_both_sides_log_in(any_redis):
    for server in any_redis.servers:
        server.call("ACL", "SETUSER", "proxy", "on", ">inner", "~*", "&*", "+@all")
    any_redis.config["pools"]["p"] |= {
        "users": [{"name": "app", "password": "outer"}],
        "server_auth": {"user": "proxy", "password": "inner"},
    }
    any_redis.reload()
    wire = any_redis.connect()
    keys = any_redis.spread_keys(3)
    assert wire.call("GET", keys[0]).startswith("NOAUTH")
    assert wire.call("AUTH", "app", "outer") == "OK"
    assert wire.pipeline(("INCR", key) for key in keys) == [1, 1, 1]
    for server in any_redis.servers:
        clients = server.call("CLIENT", "LIST").splitlines()
        assert any(b"cmd=incr user=proxy" in client for client in clients)


def test_metrics_and_status_show_every_shard(any_redis):
    any_redis.connect().pipeline(("SET", key, 1) for key in any_redis.spread_keys(6))
    assert any_redis.metric("requests_total", command="set") == 6
    assert any_redis.metric("server_requests_total") == 6
    (shown,) = json.loads(any_redis.http("/status.json"))["pools"]
    assert sum(server["ring_share"] for server in shown["servers"]) == pytest.approx(1)
    addresses = {server["address"] for server in shown["servers"] if server["up"]}
    assert addresses >= {server.address for server in any_redis.servers}


@pytest.mark.parametrize("topology", ["sentinel", "cluster"])
def test_servers_that_were_discovered_are_reached_over_tls(lab, topology):
    authority = Authority(lab.folder())
    files = authority.issue("server")

    def tls(port):
        return {
            "tls-port": port,
            "tls-cert-file": files["certificate"],
            "tls-key-file": files["key"],
            "tls-ca-cert-file": authority.ca,
            "tls-replication": "yes",
        }

    port, sentinel_port = free_port(), free_port()
    options = tls(port)
    if topology == "cluster":
        options |= {"cluster-enabled": "yes", "tls-cluster": "yes", "cluster-port": free_port()}
    server = lab.redis(*(word for name, value in options.items() for word in (f"--{name}", value)))
    if topology == "cluster":
        server.call("CLUSTER", "ADDSLOTSRANGE", 0, SLOTS - 1)
        config = pool("redis", cluster=[f"{HOST}:{port}"])
    else:
        lines = [f"{name} {value}" for name, value in tls(sentinel_port).items()]
        lab.start(Sentinel(lab.folder(), [SimpleNamespace(port=port)], settings=lines))
        config = sentinel_pool([SimpleNamespace(address=f"{HOST}:{sentinel_port}")], 1)
    proxy = lab.proxy({"p": config | {"tls": files, "server_tls": files | {"ca": authority.ca}}})
    wire = lab.keep(authority.connect(proxy.port))
    wait_for(lambda: wire.call("SET", "k", "v") == "OK")
    assert server.call("GET", "k") == b"v"
