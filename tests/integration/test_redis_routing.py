"""Which servers a Redis command reaches, and how their replies come back together."""

import pytest

from harness.process import wait_for
from harness.proxy import pool
from harness.wire import Error, command


def pairs(keys):
    return [word for key in keys for word in (key, key)]


def scan(wires, *options):
    """Takes each step through the next of `wires`."""
    found, cursor = [], b"0"
    for step in range(1000):
        cursor, keys = wires[step % len(wires)].call("SCAN", cursor, *options)
        found += keys
        assert int(cursor) < 2**64
        if cursor == b"0":
            return sorted(found)
    raise AssertionError("the scan did not end")


def test_each_key_is_stored_on_the_one_server_that_locate_names(lab):
    proxy = lab.sharded("redis")
    keys = [f"key{i}" for i in range(300)] + [f"{{user}}:{i}" for i in range(20)]
    with proxy.connect() as wire:
        assert set(wire.pipeline(["SET", key, key] for key in keys)) == {"OK"}
    placed = proxy.locate(keys)
    for i, server in enumerate(proxy.servers):
        held = {key.decode() for key in server.call("KEYS", "*")}
        assert held == {key for key in keys if placed[key] == f"s{i}"}
        assert len(held) > 50
    assert len({placed[key] for key in keys[300:]}) == 1


def test_split_and_keyspace_commands_cover_every_shard(any_redis):
    keys = any_redis.spread_keys(60)
    values = [key.encode() for key in keys]
    with any_redis.connect() as wire:
        assert wire.call("MSET", *pairs(keys)) == "OK"
        assert [server.call("DBSIZE") for server in any_redis.servers] == [20, 20, 20]
        wait_for(lambda: wire.call("MGET", *keys, "none", keys[0]) == [*values, None, values[0]])
        assert wire.call("EXISTS", *keys, "none", keys[0]) == 61
        assert wire.call("TOUCH", *keys) == wire.call("DBSIZE") == 60
        assert scan([wire], "COUNT", 7) == sorted(wire.call("KEYS", "*")) == sorted(values)
        assert scan([wire], "MATCH", keys[4], "TYPE", "string") == [values[4]]
        assert wire.call("RENAME", keys[0], keys[1]).startswith("CROSSSLOT")
        assert wire.pipeline([["DEL", *keys[:9]], ["UNLINK", *keys[:59]]]) == [9, 50]
        assert {wire.call("RANDOMKEY") for _ in range(10)} == {values[59]}
        for flush in ("FLUSHDB", "FLUSHALL"):
            steps = [["MSET", *pairs(keys)], [flush], ["DBSIZE"], ["RANDOMKEY"]]
            assert wire.pipeline(steps) == ["OK", "OK", 0, None]


def test_a_command_whose_keys_span_shards_runs_nowhere(lab):
    proxy = lab.sharded("redis")
    a, b = proxy.key_on("s0"), proxy.key_on("s1")
    requests = [
        ["MSETNX", a, 1, b, 2],
        ["PFCOUNT", a, b],
        ["SUNIONSTORE", a, b],
        ["BLPOP", a, b, 0],
        ["EVAL", "return 1", 2, a, b],
        ["WATCH", a, b],
        ["SORT", a, "BY", "weight:*"],
        ["SORT", f"{{{a}}}", "GET", f"*{{{a}}}"],
        ["SORT_RO", f"{{{a}}}", "GET", f"{{{b}}}*"],
    ]
    with proxy.connect() as wire:
        for reply in wire.pipeline(requests):
            assert reply.startswith("CROSSSLOT") and "hash tag" in reply
        for server in proxy.servers:
            stats = server.call("INFO", "commandstats").decode()
            assert not any(f"cmdstat_{request[0].lower()}:" in stats for request in requests)

        wire.pipeline([["RPUSH", "{t}", 1, 2], ["MSET", "{t}1", 9, "{t}2", 8]])
        assert wire.call("SORT", "{t}", "BY", "{t}*", "GET", "#", "GET", "{t}*") == [
            *(b"2", b"8"),
            *(b"1", b"9"),
        ]


def test_a_servers_error_passes_through_a_split_command_and_keeps_the_link(lab):
    proxy = lab.sharded("redis")
    keys = [proxy.key_on(f"s{i}") for i in range(3)]
    full = proxy.servers[1]
    with proxy.connect() as wire:
        assert wire.call("MSET", *pairs(keys)) == "OK"
        links = full.call("CLIENT", "LIST").count(b"cmd=mset")
        full.call("CONFIG", "SET", "maxmemory", 1)
        assert wire.call("MSET", *pairs(keys)) == full.call("SET", "a", "b")
        assert wire.call("SET", keys[1], "b").startswith("OOM")
        assert wire.call("MGET", *keys) == [key.encode() for key in keys]
    assert links == 1
    assert proxy.metric("server_errors_total") == 0


def test_an_unsupported_command_in_a_pipeline_leaves_the_rest_to_run_once(lab):
    with lab.sharded("redis").connect() as wire:
        replies = wire.pipeline([["INCR", "n"], ["NOSUCH"], ["MONITOR"], ["INCR", "n"]])
    assert [reply if isinstance(reply, int) else Error for reply in replies] == [1, Error, Error, 2]


def test_one_clients_writes_keep_their_order_over_several_links(lab):
    proxy = lab.sharded("redis", server_connections=4)
    steps = [["SET", "k", 1], ["DEL", "k", "other"], ["EXISTS", "k"]]
    with proxy.connect() as wire:
        assert wire.pipeline(steps * 500) == ["OK", 1, 0] * 500


def test_large_values_and_many_keys_are_split_and_merged_whole(lab):
    proxy = lab.sharded("redis")
    large = {proxy.key_on(f"s{i}", "large"): bytes([i]) * 3_000_000 for i in range(3)}
    values = large | {f"key{i}": b"%d" % i for i in range(20_000)}
    with proxy.connect() as wire:
        assert wire.call("MSET", *(word for pair in values.items() for word in pair)) == "OK"
        assert wire.call("MGET", *values) == list(values.values())


def test_a_scan_goes_on_through_another_proxy_and_visits_an_address_once(lab):
    first, second = lab.redis(), lab.redis()
    proxies = [lab.proxy({"p": pool("redis", [first, second, first])}) for _ in range(2)]
    wires = [lab.keep(proxy.connect()) for proxy in proxies]
    keys = sorted(b"key%d" % i for i in range(500))
    assert wires[0].call("MSET", *pairs(keys)) == "OK"
    assert scan(wires) == sorted(wires[1].call("KEYS", "*")) == keys
    assert wires[1].call("DBSIZE") == 500
    assert b"db0:keys=500," in wires[1].call("INFO", "keyspace")

    assert wires[0].call("SUBSCRIBE", "news") == [b"subscribe", b"news", 1]
    assert wires[1].call("PUBLISH", "news", "once") == 1
    assert wires[0].reply() == [b"message", b"news", b"once"]
    assert wires[0].call("PING") == [b"pong", b""]


@pytest.mark.parametrize(("protocol", "null"), [(2, b"$-1\r\n"), (3, b"_\r\n")])
def test_a_dead_shard_fails_what_needs_every_key_and_may_read_as_a_miss(lab, protocol, null):
    proxy = lab.sharded("redis", on_failure="miss")
    live, dead = proxy.key_on("s0"), proxy.key_on("s1")
    with proxy.connect() as wire:
        wire.pipeline([["HELLO", protocol], ["MSET", live, 1, dead, 2]])
        proxy.servers[1].kill()
        assert wire.send(command("MGET", dead, live)).raw_reply() == b"*2\r\n%s$1\r\n1\r\n" % null
        needy = [["EXISTS", live, dead], ["DBSIZE"], ["KEYS", "*"], ["SCAN", 1], ["FLUSHDB"]]
        assert all(reply.startswith("ERR server s1") for reply in wire.pipeline(needy))
