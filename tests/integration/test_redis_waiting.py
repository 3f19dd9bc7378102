"""Blocking commands and subscriptions, which hold connections of their own."""

import time

import pytest

from harness.process import wait_for
from harness.topologies import info
from harness.wire import command


def blocked(proxy):
    return sum(int(info(server, "clients")["blocked_clients"]) for server in proxy.servers)


def subscribers(server, channel):
    return server.call("PUBSUB", "NUMSUB", channel)[1]


def heard(wire, count):
    """That many messages, in any order, and no more."""
    messages = sorted(wire.reply() for _ in range(count))
    assert wire.call("PING") in ("PONG", [b"pong", b""])
    return messages


def test_a_blocking_command_waits_in_its_place_in_the_pipeline(any_redis):
    items, scores, stream = (key.encode() for key in any_redis.spread_keys(3))
    cases = [
        (["BLPOP", items, 0], ["RPUSH", items, "a"], [items, b"a"]),
        (["BLMOVE", items, b"{%s}" % items, "LEFT", "LEFT", 0], ["RPUSH", items, "b"], b"b"),
        (["BZPOPMIN", scores, 0], ["ZADD", scores, 1, "c"], [scores, b"c", b"1"]),
        (
            ["XREAD", "BLOCK", 0, "STREAMS", stream, "$"],
            ["XADD", stream, "1-1", "f", "d"],
            [[stream, [[b"1-1", [b"f", b"d"]]]]],
        ),
        (
            ["XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", stream, ">"],
            ["XADD", stream, "1-2", "f", "e"],
            [[stream, [[b"1-2", [b"f", b"e"]]]]],
        ),
    ]
    with any_redis.connect() as wire, any_redis.connect() as feeder:
        assert wire.call("XGROUP", "CREATE", stream, "g", "1-1", "MKSTREAM") == "OK"
        for turn, (wait, feed, expected) in enumerate(cases):
            wire.send(command("INCR", "n") + command(*wait) + command("INCR", "n"))
            assert wire.reply() == 3 * turn + 1
            wait_for(lambda: blocked(any_redis) == 1)
            assert feeder.call("INCR", "n") == 3 * turn + 2
            feeder.call(*feed)
            assert [wire.reply(), wire.reply()] == [expected, 3 * turn + 3]

        with any_redis.connect() as leaver:
            leaver.send(command("BLPOP", items, 0))
            wait_for(lambda: blocked(any_redis) == 1)
        wait_for(lambda: blocked(any_redis) == 0)
        assert feeder.pipeline([["RPUSH", items, "kept"], ["LPOP", items]]) == [1, b"kept"]


def test_a_blocking_command_outlasts_the_pools_timeout(lab):
    with lab.sharded("redis", 1, timeout=700).connect() as wire:
        wire.call("HELLO", 3)
        started = time.monotonic()
        assert wire.send(command("BLPOP", "k", 1.5)).raw_reply() == b"_\r\n"
        assert time.monotonic() - started > 1.4


def test_leased_connections_are_bounded_and_reused(lab):
    proxy = lab.sharded("redis", 1, server_leases=2)
    waiters = [lab.keep(proxy.connect()).send(command("BLPOP", "k", 0)) for _ in range(2)]
    wait_for(lambda: blocked(proxy) == 2)
    with proxy.connect() as wire, proxy.servers[0].connect() as server:
        for request in (["BLPOP", "k", 0], ["SUBSCRIBE", "c"]):
            assert "server_leases" in wire.call(*request)
        assert wire.call("RPUSH", "k", "a", "a") == 2
        assert [waiter.reply() for waiter in waiters] == [[b"k", b"a"]] * 2

        before = server.call("INFO", "stats").splitlines()[1]
        cycle = [["RPUSH", "k", "b"], ["BLPOP", "k", 0], ["SUBSCRIBE", "c"], ["UNSUBSCRIBE"]]
        assert wire.pipeline(cycle * 50)[1::4] == [[b"k", b"b"]] * 50
        assert before.startswith(b"total_connections_received")
        assert server.call("INFO", "stats").splitlines()[1] == before


def test_a_blocked_client_hears_that_its_server_died_and_stays_connected(lab):
    proxy = lab.sharded("redis", 1)
    with proxy.connect() as wire:
        wire.send(command("BLPOP", "k", 0) + command("PING"))
        wait_for(lambda: blocked(proxy) == 1)
        proxy.servers[0].kill()
        assert wire.reply().startswith("ERR server s0")
        assert wire.reply() == "PONG"


def test_a_message_arrives_once_wherever_it_was_published(any_redis):
    keys = [key.encode() for key in any_redis.spread_keys(3)]
    for server in any_redis.servers:
        server.call("CONFIG", "SET", "notify-keyspace-events", "E$")
    events = b"__keyevent@0__:set"
    with any_redis.connect() as listener, any_redis.connect() as wire:
        steps = [["SUBSCRIBE", "news"], ["SUBSCRIBE", events], ["PSUBSCRIBE", "ne*"]]
        steps += [["SSUBSCRIBE", key] for key in keys]
        assert [reply[2] for reply in listener.pipeline(steps)] == [1, 2, 3, 1, 2, 3]
        assert wire.call("PUBSUB", "NUMSUB", "news", "none") == [b"news", 1, b"none", 0]
        assert sorted(wire.call("PUBSUB", "CHANNELS", "*[st]")) == [events, b"news"]
        assert sorted(wire.call("PUBSUB", "SHARDCHANNELS")) == sorted(keys)
        assert wire.call("PUBSUB", "NUMPAT") == 1

        for key in keys:
            assert wire.call("PUBLISH", "news", key) == 2
            assert wire.call("EVAL", "return redis.call('publish', 'news', KEYS[1])", 1, key) == 2
            block = [["MULTI"], ["SET", key, 1], ["PUBLISH", "news", key], ["EXEC"]]
            assert wire.pipeline(block)[-1] == ["OK", 2]
            assert wire.call("SPUBLISH", key, "sharded") == 1
            expected = [[b"message", b"news", key], [b"pmessage", b"ne*", b"news", key]] * 3
            expected += [[b"message", events, key], [b"smessage", key, b"sharded"]]
            assert heard(listener, 8) == sorted(expected)

        assert listener.call("GET", "k").startswith("ERR Can't execute 'get'")
        assert listener.call("PUNSUBSCRIBE") == [b"punsubscribe", b"ne*", 2]
        assert wire.call("PUBLISH", "news", "last") == 1
        listener.close()
        wait_for(lambda: wire.call("PUBLISH", "news", "nobody") == 0)


def test_a_resp3_subscriber_gets_pushes_between_its_replies(lab):
    proxy = lab.sharded("redis")
    with proxy.connect() as listener, proxy.connect() as wire:
        listener.call("HELLO", 3)
        confirmation = listener.send(command("SUBSCRIBE", "c")).raw_reply()
        assert confirmation == b">3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n"
        listener.send(command("BLPOP", "k", 0))
        assert wire.call("PUBLISH", "c", "m") == 1
        assert listener.raw_reply() == b">3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1\r\nm\r\n"
        wire.call("RPUSH", "k", "v")
        assert listener.reply() == [b"k", b"v"]


@pytest.mark.workers
def test_subscribers_on_every_worker_get_a_channels_messages_in_order(lab):
    proxy = lab.sharded("redis", workers=3)
    listeners = [lab.keep(proxy.connect()) for _ in range(6)]
    for listener in listeners:
        listener.call("SUBSCRIBE", "c")
    with proxy.connect() as wire:
        assert wire.pipeline(["PUBLISH", "c", i] for i in range(1000)) == [6] * 1000
    for listener in listeners:
        assert [int(listener.reply()[2]) for _ in range(1000)] == list(range(1000))


def test_a_subscriber_is_closed_when_a_shard_dies_and_can_subscribe_again_at_once(lab):
    proxy = lab.sharded("redis")
    channels = [b"channel%d" % i for i in range(12)]
    with proxy.connect() as listener:
        listener.call("SUBSCRIBE", "c")
        proxy.servers[0].kill()
        assert listener.is_closed()

    with proxy.connect() as listener, proxy.connect() as wire:
        assert listener.call("PSUBSCRIBE", "*") == [b"psubscribe", b"*", 1]
        wait_for(lambda: proxy.metric("server_up") == 2)
        assert wire.pipeline(["PUBLISH", channel, "m"] for channel in channels) == [1] * 12
        assert [message[2] for message in heard(listener, 12)] == sorted(channels)

        proxy.servers[0].start()
        wait_for(lambda: proxy.servers[0].call("PUBLISH", "back", "m") == 1)
        assert heard(listener, 1) == [[b"pmessage", b"*", b"back", b"m"]]


def test_a_subscription_that_no_server_takes_is_an_error(lab):
    proxy = lab.sharded("redis", 2)
    with proxy.connect() as wire:
        proxy.servers[1].call("ACL", "SETUSER", "default", "resetchannels")
        assert wire.call("SUBSCRIBE", "c").startswith("NOPERM")
        wait_for(lambda: subscribers(proxy.servers[0], "c") == 0)
        assert wire.call("GET", "k") is None
        for server in proxy.servers:
            server.kill()
        assert wire.call("SUBSCRIBE", "c").startswith("ERR server")
        assert wire.call("PING") == "PONG"


def test_subscribing_works_while_a_shard_hangs_and_joins_it_later(lab):
    proxy = lab.sharded("redis", 2, timeout=1000)
    hung, live = proxy.servers
    hung.freeze()
    with proxy.connect() as listener:
        assert listener.call("SUBSCRIBE", "c") == [b"subscribe", b"c", 1]
        assert live.call("PUBLISH", "c", "early") == 1
        assert listener.reply() == [b"message", b"c", b"early"]
        hung.thaw()
        wait_for(lambda: proxy.metric("server_up") == 2 and subscribers(hung, "c") == 1)
        assert hung.call("PUBLISH", "c", "late") == 1
        assert heard(listener, 1) == [[b"message", b"c", b"late"]]
