"""MULTI, EXEC and WATCH, and scripts and functions."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.process import wait_for
from harness.topologies import info
from harness.wire import command

LIBRARY = """#!lua name=counting
redis.register_function('bump', function(keys) return redis.call('incr', keys[1]) end)
redis.register_function{function_name='one', callback=function() return 1 end, flags={'no-writes'}}
"""


def transact(wire, *commands):
    return wire.pipeline([["MULTI"], *commands, ["EXEC"]])[-1]


def test_a_transaction_runs_whole_on_one_shard_or_not_at_all(any_redis):
    a, b, _ = any_redis.spread_keys(3)
    with any_redis.connect() as wire, any_redis.connect() as rival:
        steps = [["INCR", b], ["PING"], ["MGET", b, f"{{{b}}}x"], ["LPOP", b], ["PUBLISH", "c", 1]]
        count, pong, values, wrong_type, heard = transact(wire, *steps)
        assert (count, pong, values, heard) == (1, "PONG", [b"1", None], 0)
        assert wrong_type.startswith("WRONGTYPE")

        *_, refusal, outcome = wire.pipeline([["MULTI"], ["INCR", a], ["INCR", b], ["EXEC"]])
        assert refusal.startswith("CROSSSLOT") and outcome.startswith("EXECABORT")
        assert "hash tag" in refusal and "cross_shard_transactions" in refusal
        assert [server.call("DBSIZE") for server in any_redis.servers] == [0, 1, 0]

        assert wire.pipeline([["WATCH", b], ["GET", b]]) == ["OK", b"1"]
        assert rival.call("INCR", b) == 2
        assert transact(wire, ["INCR", b]) is None
        assert wire.call("WATCH", b) == "OK"
        assert transact(wire, ["INCR", b]) == [3]
        assert wire.pipeline([["WATCH", b], ["INCR", b], ["UNWATCH"]]) == ["OK", 4, "OK"]
        assert transact(wire, ["INCR", b]) == [5]


def test_split_runs_one_transaction_per_shard_unless_keys_are_watched(lab):
    proxy = lab.sharded("redis", cross_shard_transactions="split")
    a, b, c = (proxy.key_on(f"s{i}") for i in range(3))
    with proxy.connect() as wire:
        steps = [["MSET", a, 1, b, 2, c, 3], ["INCR", c], ["ECHO", "e"], ["MGET", c, a], ["DBSIZE"]]
        assert transact(wire, *steps) == ["OK", 4, b"e", [b"4", b"1"], 3]
        for server in proxy.servers:
            assert info(server, "commandstats")["cmdstat_exec"].startswith("calls=1,")

        assert transact(wire, ["INCR", a], ["RENAME", a, b]).startswith("EXECABORT")
        *_, refusal, outcome = wire.pipeline([["WATCH", a], ["MULTI"], ["INCR", b], ["EXEC"]])
        assert refusal.startswith("CROSSSLOT") and "WATCH" in refusal
        assert outcome.startswith("EXECABORT")

        proxy.servers[1].kill()
        first, second = transact(wire, ["INCR", a], ["INCR", b])
        assert first == 2 and second.startswith("ERR server s1")


def test_exec_says_why_the_server_would_not_queue_a_command(lab):
    proxy = lab.sharded("redis", 1)
    proxy.servers[0].call("CONFIG", "SET", "maxmemory", 1)
    with proxy.connect() as wire:
        outcome = transact(wire, ["GET", "k"], ["SET", "k", 1])
    assert outcome.startswith("EXECABORT Transaction discarded because of: OOM")


def test_select_in_a_transaction_moves_its_own_client_alone(lab):
    proxy = lab.sharded("redis")
    with proxy.connect() as wire, proxy.connect() as other:
        assert transact(wire, ["SET", "k", 0], ["SELECT", 2], ["SET", "k", 2]) == ["OK"] * 3
        assert (wire.call("GET", "k"), other.call("GET", "k")) == (b"2", b"0")


def test_a_watch_whose_connection_was_lost_fails_its_transaction(lab):
    proxy = lab.sharded("redis", 1)
    with proxy.connect() as wire:
        assert wire.call("WATCH", "k") == "OK"
        assert proxy.servers[0].call("CLIENT", "KILL", "TYPE", "normal") >= 1
        wait_for(lambda: proxy.metric("server_closes_total") + proxy.metric("server_errors_total"))
        assert transact(wire, ["SET", "k", 1]) is None
        assert proxy.servers[0].call("GET", "k") is None


def test_a_watch_does_not_pass_to_the_next_user_of_its_connection(lab):
    proxy = lab.sharded("redis", 1)
    for ending in ([], [["UNWATCH"]], [["MULTI"], ["DISCARD"]], [["HELLO", 3], ["RESET"]]):
        with proxy.connect() as wire:
            wire.pipeline([["WATCH", "old"], *ending])
        with proxy.connect() as wire:
            wire.pipeline([["PING"], ["WATCH", "new"], ["INCR", "old"]])
            assert transact(wire, ["SET", "new", 1]) == ["OK"]


@pytest.mark.workers
def test_contended_watches_lose_no_update_and_reuse_their_connections(lab):
    proxy = lab.sharded("redis", 1, workers=2)

    def add_fifty(_):
        with proxy.connect() as wire:
            for _ in range(50):
                done = None
                while done is None:
                    value = wire.pipeline([["WATCH", "n"], ["GET", "n"]])[1]
                    done = transact(wire, ["SET", "n", int(value or 0) + 1])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_fifty, range(4)))
    assert proxy.servers[0].call("GET", "n") == b"200"
    assert int(info(proxy.servers[0], "stats")["total_connections_received"]) < 20


def test_scripts_and_functions_are_known_on_every_shard(any_redis):
    keys = any_redis.spread_keys(3)
    loaded, evaluated = "return redis.call('incr', KEYS[1])", "return redis.call('get', KEYS[1])"
    shas = [hashlib.sha1(script.encode()).hexdigest().encode() for script in (loaded, evaluated)]
    with any_redis.connect() as wire:

        def on_each(name, script):
            return wire.pipeline([name, script, 1, key] for key in keys)

        assert on_each("EVALSHA", shas[0])[0].startswith("NOSCRIPT")
        assert wire.call("SCRIPT", "LOAD", loaded) == shas[0]
        assert on_each("EVALSHA", shas[0]) == [1] * 3
        assert wire.call("EVAL_RO", evaluated, 1, keys[1]) == b"1"
        assert on_each("EVALSHA_RO", shas[1]) == [b"1"] * 3
        assert wire.call("EVAL", "return ARGV[1]", 0, "keyless") == b"keyless"
        assert transact(wire, ["TYPE", keys[2]], ["EVAL", "return 7", 0])[1] == 7
        assert wire.call("EVALSHA", hashlib.sha1(b"return 7").hexdigest(), 0) == 7
        assert wire.call("SCRIPT", "EXISTS", *shas, "0" * 40) == [1, 1, 0]
        any_redis.servers[2].call("SCRIPT", "FLUSH")
        assert wire.call("SCRIPT", "EXISTS", *shas) == [0, 0]
        assert wire.call("SCRIPT", "FLUSH") == "OK"
        assert all(reply.startswith("NOSCRIPT") for reply in on_each("EVALSHA", shas[0]))

        assert wire.call("FUNCTION", "LOAD", LIBRARY) == b"counting"
        assert on_each("FCALL", "bump") == [2] * 3
        assert wire.call("FCALL_RO", "one", 0) == 1
        dump = wire.call("FUNCTION", "DUMP")
        for removal in (["DELETE", "counting"], ["FLUSH"]):
            assert wire.call("FUNCTION", *removal) == "OK"
            assert [server.call("FUNCTION", "LIST") for server in any_redis.servers] == [[]] * 3
            assert wire.call("FUNCTION", "RESTORE", dump) == "OK"
        assert on_each("FCALL", "bump") == [3] * 3


@pytest.mark.parametrize(("first", "outcome"), [("get", "OK"), ("incr", "UNKILLABLE")])
def test_script_kill_gives_the_answer_of_the_busy_server(lab, first, outcome):
    proxy = lab.sharded("redis")
    busy = proxy.servers[2]
    busy.call("CONFIG", "SET", "busy-reply-threshold", 10)
    with proxy.connect() as wire, busy.connect() as runaway:
        assert wire.call("SCRIPT", "KILL").startswith("NOTBUSY")
        runaway.send(command("EVAL", f"redis.call('{first}', 'k') while true do end", 0))
        wait_for(lambda: busy.call("PING").startswith("BUSY"))
        assert wire.call("GET", proxy.key_on("s2")).startswith("BUSY")
        assert wire.call("SCRIPT", "KILL").startswith(outcome)
