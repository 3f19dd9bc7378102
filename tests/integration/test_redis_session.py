"""What the proxy answers by itself, and what it refuses."""

import re
import time

import pytest

from harness.process import wait_for
from harness.proxy import pool
from harness.topologies import info
from harness.wire import Error, command


def fields(wire, *sections):
    lines = wire.call("INFO", *sections).decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def test_hello_logs_in_names_the_client_and_picks_the_protocol(lab):
    proxy = lab.sharded("redis", users=[{"password": "secret"}])
    with proxy.connect() as wire:
        assert wire.call("HELLO", 3).startswith("NOAUTH")
        assert wire.call("HELLO", 3, "AUTH", "default", "wrong").startswith("WRONGPASS")
        greeting = wire.call("HELLO", 3, "AUTH", "default", "secret", "SETNAME", "app")
        assert greeting == {
            b"server": b"redis",
            b"version": info(proxy.servers[0], "server")["redis_version"].encode(),
            b"proto": 3,
            b"id": wire.call("CLIENT", "ID"),
            b"mode": b"standalone",
            b"role": b"master",
            b"modules": [],
        }
        assert wire.call("CLIENT", "GETNAME") == b"app"
        assert wire.pipeline([["HSET", "h", "f", 1], ["HGETALL", "h"]])[1] == {b"f": b"1"}
        assert wire.pipeline([["HELLO", 2], ["HGETALL", "h"]])[1] == [b"f", b"1"]

        wire.pipeline([["HELLO", 3], ["SELECT", 1], ["RESET"]])
        assert wire.call("GET", "k").startswith("NOAUTH")
        after = wire.pipeline([["AUTH", "secret"], ["CLIENT", "GETNAME"], ["HGETALL", "h"]])
        assert after == ["OK", None, [b"f", b"1"]]


@pytest.mark.workers
def test_client_list_shows_the_pools_clients_on_every_worker(lab):
    proxy = lab.sharded("redis", 1, workers=3)
    wires = [lab.keep(proxy.connect()) for _ in range(6)]
    ids = [
        wire.pipeline([["CLIENT", "SETNAME", f"n{i}"], ["CLIENT", "ID"]])[1]
        for i, wire in enumerate(wires)
    ]
    assert len(set(ids)) == 6
    wires[0].pipeline([["SELECT", 3], ["CLIENT", "SETINFO", "LIB-NAME", "tests"]])
    wires[5].call("SUBSCRIBE", "c")

    def listed(*filters):
        return sorted(re.findall(rb" name=(\S+)", wires[0].call("CLIENT", "LIST", *filters)))

    assert listed() == [b"n%d" % i for i in range(6)]
    assert listed("TYPE", "pubsub") == [b"n5"]
    assert listed("ID", ids[1], ids[2]) == [b"n1", b"n2"]
    own = dict(pair.split("=") for pair in wires[0].call("CLIENT", "INFO").decode().split())
    assert (own["id"], own["db"], own["lib-name"]) == (str(ids[0]), "3", "tests")
    assert own["addr"] == "{}:{}".format(*wires[0].socket.getsockname())


def test_info_describes_the_pool_as_one_server(lab):
    proxy = lab.sharded("redis")
    for server in proxy.servers[:2]:
        server.call("CONFIG", "SET", "maxmemory", "100mb")
    with proxy.connect() as wire:
        wire.pipeline([["SET", f"key{i}", 1] for i in range(30)] + [["SETEX", "brief", 100, 1]])
        found = fields(wire)
        assert found["redis_version"] == info(proxy.servers[0], "server")["redis_version"]
        expected = {"loading": "0", "role": "master", "redis_mode": "standalone", "maxmemory": "0"}
        expected |= {"maxmemory_policy": "noeviction", "connected_clients": "1"}
        assert {name: found[name] for name in expected} == expected
        assert re.fullmatch("[0-9a-f]{40}", found["run_id"])
        assert found["db0"].startswith("keys=31,expires=1,avg_ttl=")
        assert int(found["used_memory"]) > 2 * int(info(proxy.servers[0], "memory")["used_memory"])

        proxy.servers[2].call("CONFIG", "SET", "maxmemory", "100mb")
        proxy.servers[2].call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        found = fields(wire, "MEMORY")
        assert (found["maxmemory_human"], found["maxmemory_policy"]) == ("300.00M", "allkeys-lru")
        assert "role" not in found and wire.call("INFO", "nosuch") == b""
        wire.call("HELLO", 3)
        assert re.match(rb"=\d+\r\ntxt:# Server", wire.send(command("INFO")).raw_reply())


def test_the_handshake_works_while_every_server_is_down(lab):
    proxy = lab.sharded("redis")
    for server in proxy.servers:
        server.kill()
    with proxy.connect() as wire:
        steps = [["HELLO", 3], ["CLIENT", "SETINFO", "lib-ver", 1], ["CLIENT", "SETNAME", "a"]]
        steps += [["SELECT", 1], ["PING"], ["ECHO", "a"], ["ROLE"], ["INFO"], ["TIME"]]
        replies = wire.pipeline(steps)
        assert not any(isinstance(reply, Error) for reply in replies)
        assert abs(int(replies[-1][0]) - time.time()) < 60
        assert re.fullmatch(r"\d+\.\d+\.\d+", fields(wire)["redis_version"])
        assert isinstance(wire.call("GET", "k"), Error)


def test_command_and_config_get_come_from_a_live_server_without_its_secrets(lab):
    secrets = ["--masterauth", "hunter2", "--masteruser", "hunter2"]
    servers = [lab.redis(*secrets, "--requirepass", "hunter2") for _ in range(2)]
    proxy = lab.proxy({"p": pool("redis", servers, server_auth={"password": "hunter2"})})
    servers[0].kill()
    with proxy.connect() as wire:
        wait_for(lambda: isinstance(wire.call("COMMAND", "COUNT"), int))
        assert len(wire.call("COMMAND")) == wire.call("COMMAND", "COUNT")
        assert wire.call("COMMAND", "GETKEYS", "MSET", "a", 1, "b", 2) == [b"a", b"b"]
        assert wire.call("COMMAND", "DOCS", "get")[0] == b"get"
        assert wire.call("CONFIG", "GET", "appendonly") == [b"appendonly", b"no"]
        for pattern in ("*", "REQUIREPASS", "master*"):
            assert b"hunter2" not in wire.send(command("CONFIG", "GET", pattern)).raw_reply()
        block = wire.pipeline([["HELLO", 3], ["MULTI"], ["CONFIG", "GET", "*"], ["EXEC"]])[-1]
        assert block[0][b"appendonly"] == b"no" and b"hunter2" not in block[0].values()


def test_a_refusal_says_why_and_reaches_no_server(lab):
    proxy = lab.sharded("redis", 1)
    reasons = {
        "administers one server": "SHUTDOWN NOSAVE, DEBUG SLEEP 0, CONFIG SET maxmemory 1, "
        "REPLICAOF NO ONE, MONITOR, MIGRATE 127.0.0.1 0 k 0 1, CLIENT KILL TYPE normal",
        "clients share": "WAIT 0 0, CLIENT TRACKING on",
    }
    with proxy.connect() as wire:
        for reason, requests in reasons.items():
            for request in requests.split(", "):
                assert reason in wire.call(*request.split())
        assert wire.call("SET", "k", 1) == "OK"


def test_deny_commands_holds_in_any_case_for_subcommands_and_inside_multi(lab):
    proxy = lab.sharded("redis", deny_commands=["FLUSHALL", "keys", "Script"])
    with proxy.connect() as wire:
        wire.call("SET", "k", 1)
        for request in (["flushall"], ["KEYS", "*"], ["SCRIPT", "FLUSH"]):
            assert "deny_commands" in wire.call(*request)
            *_, refusal, outcome = wire.pipeline([["MULTI"], ["DEL", "k"], request, ["EXEC"]])
            assert "deny_commands" in refusal and outcome.startswith("EXECABORT")
        assert wire.call("GET", "k") == b"1"


def test_clients_in_different_databases_do_not_see_each_others_keys(lab):
    proxy = lab.sharded("redis")
    wires = [lab.keep(proxy.connect()) for _ in range(3)]
    for index, wire in enumerate(wires):
        wire.pipeline([["SELECT", index], ["SET", "k", index], ["RPUSH", "list", index]])
    assert [wire.call("GET", "k") for wire in wires] == [b"0", b"1", b"2"]
    assert [wire.call("BLPOP", "list", 0)[1] for wire in wires] == [b"0", b"1", b"2"]
    assert wires[1].pipeline([["FLUSHDB"], ["SWAPDB", 0, 1]]) == ["OK", "OK"]
    assert [wire.call("GET", "k") for wire in wires] == [None, b"0", b"2"]


def test_redis_db_confines_clients_to_one_database_that_they_see_as_zero(lab):
    proxy = lab.sharded("redis", 1, redis_db=5)
    server = proxy.servers[0]
    server.call("SET", "neighbour", 1)
    with proxy.connect() as wire:
        assert wire.pipeline([["SELECT", 0], ["SET", "k", 1], ["COPY", "k", "c"]])[2] == 1
        assert wire.call("SELECT", 5) == "ERR DB index is out of range"
        for request in (["MOVE", "k", 0], ["SWAPDB", 0, 5], ["COPY", "k", "c", "db", 0]):
            assert "redis_db" in wire.call(*request)
        block = [["MULTI"], ["SELECT", 0], ["GET", "neighbour"], ["EXEC"]]
        assert wire.pipeline(block)[-1] == ["OK", None]
        assert wire.pipeline([["RESET"], ["GET", "k"]])[1] == b"1"
        assert wire.call("CONFIG", "GET", "databases") == [b"databases", b"1"]
        assert list(fields(wire, "keyspace")) == ["db0"]
        assert info(server, "keyspace")["db5"].startswith("keys=2,")

        assert wire.call("FLUSHALL") == "OK"
        assert wire.pipeline([["MULTI"], ["FLUSHALL", "SYNC"], ["EXEC"]])[-1] == ["OK"]
    assert list(info(server, "keyspace")) == ["db0"]
