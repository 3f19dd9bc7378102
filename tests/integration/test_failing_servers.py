"""Whatever a server does, each request gets one outcome, in order, and never another's value."""

import os
import socket
import threading
import time

import pytest

from harness.dialects import DONE, RESP2, TEXT, in_both_protocols, in_every_dialect
from harness.pressure import at_most, cpu_seconds
from harness.process import wait_for
from harness.proxy import pool
from harness.relay import Relay
from harness.wire import Error

CURSED = b"<cursed>" * 20


def names_server(outcome, server, cause=""):
    return isinstance(outcome, Error) and f"({server.address}): {cause}" in outcome


def wait_until_served(dialect, wire, key):
    wait_for(lambda: dialect.ask(wire, dialect.set(key, b"back")) == DONE)


def start_relayed(lab, dialect, **settings):
    relay = lab.start(Relay(getattr(lab, dialect.protocol)()))
    proxy = lab.proxy({"p": pool(dialect.protocol, [relay], on_failure="error", **settings)})
    return proxy, relay, lab.keep(dialect.connect(proxy))


@in_every_dialect
def test_a_killed_server_fails_fast_and_serves_again_within_a_second(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=2)
    server, lost, kept = proxy.servers[0], proxy.key_on("s0"), proxy.key_on("s1")
    wire = lab.keep(dialect.connect(proxy))
    assert dialect.pipeline(wire, [dialect.set(lost, b"0"), dialect.set(kept, b"1")]) == [DONE] * 2
    server.kill()
    wait_for(lambda: proxy.metric("server_up", server="s0") == 0)
    write = dialect.set(lost, b"2")
    wait_for(lambda: names_server(dialect.ask(wire, write), server, "Connection refused"))

    read, other, written = dialect.pipeline(wire, [dialect.get(lost), dialect.get(kept), write])
    assert names_server(read, server) if dialect.protocol == "redis" else read is None
    assert other == b"1"
    assert names_server(written, server, "Connection refused")
    with proxy.servers[1].connect() as direct:
        plain = RESP2 if dialect.protocol == "redis" else TEXT
        assert plain.ask(direct, plain.get(lost)) is None

    server.start()
    began = time.monotonic()
    wait_until_served(dialect, wire, lost)
    at_most("ms to serve again", 1000 * (time.monotonic() - began), 1000)


@in_every_dialect
def test_a_frozen_server_times_out_and_its_late_replies_reach_nobody(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=2, timeout=500, on_failure="error")
    server, (first, second), kept = proxy.servers[0], proxy.keys_on("s0", 2), proxy.key_on("s1")
    wire = lab.keep(dialect.connect(proxy))
    writes = [dialect.set(key, key.encode()) for key in (first, second, kept)]
    assert dialect.pipeline(wire, writes) == [DONE] * 3
    server.freeze()
    late, live = dialect.pipeline(wire, [dialect.get(first), dialect.get(kept)])
    assert names_server(late, server, "Connection timed out")
    assert live == kept.encode()

    wait_for(lambda: proxy.metric("server_up", server="s0") == 0)
    sent = proxy.metric("server_requests_total")
    assert names_server(dialect.ask(wire, dialect.get(first)), server, "Connection timed out")
    assert proxy.metric("server_requests_total") == sent

    server.thaw()
    began = time.monotonic()
    value = wait_for(
        lambda: not isinstance(v := dialect.ask(wire, dialect.get(second)), Error) and v
    )
    at_most("ms to serve again", 1000 * (time.monotonic() - began), 1000)
    assert value == second.encode()


@pytest.mark.heavy
def test_the_default_timeout_is_five_seconds(lab):
    proxy = lab.sharded("redis", count=1)
    proxy.servers[0].freeze()
    began = time.monotonic()
    assert "Connection timed out" in lab.keep(proxy.connect()).call("GET", "key")
    assert 4.9 < time.monotonic() - began < 7


def cut_off(reply):
    return [reply[: reply.index(CURSED) + 40], None]


def stalled(reply):
    yield reply[: reply.index(CURSED) + 40]
    time.sleep(2)
    yield None


def garbage(_):
    return [b"\x00\x01 is no reply in any dialect\r\n"]


def surplus(reply):
    return [reply + reply]


@in_every_dialect
def test_a_spoilt_reply_becomes_one_error(lab, dialect):
    proxy, relay, wire = start_relayed(lab, dialect, timeout=500)
    for spoil, cause in (
        (cut_off, "Connection reset by peer"),
        (garbage, "Protocol error"),
        (surplus, "Protocol error"),
        (stalled, "Connection timed out"),
    ):
        assert dialect.ask(wire, dialect.set("cursed", CURSED)) == DONE
        relay.on_reply = lambda data, spoil=spoil: spoil(data) if CURSED in data else [data]
        assert names_server(dialect.ask(wire, dialect.get("cursed")), relay, cause), spoil
        wait_until_served(dialect, wire, "other")
        assert dialect.ask(wire, dialect.get("other")) == b"back"
    assert proxy.metric("server_timeouts_total") == 1


@in_every_dialect
def test_a_pipeline_that_is_cut_off_is_answered_in_order_and_not_sent_again(lab, dialect):
    _, relay, wire = start_relayed(lab, dialect)
    values = {f"key{i}": b"value%d" % i for i in range(100)} | {"key50": CURSED}
    assert set(dialect.pipeline(wire, [dialect.set(*item) for item in values.items()])) == {DONE}
    seen = []
    relay.on_request = lambda data: seen.append(data) or [data]
    relay.on_reply = lambda data: cut_off(data) if CURSED in data else [data]
    outcomes = dialect.pipeline(wire, [dialect.get(key) for key in values])
    for value, outcome in zip(values.values(), outcomes, strict=True):
        assert outcome == value or names_server(outcome, relay)
    assert outcomes[0] == b"value0"
    assert names_server(outcomes[50], relay)
    assert b"".join(seen).count(b"key50") == 1


def test_a_value_under_a_key_that_was_not_asked_for_is_refused(lab):
    _, relay, wire = start_relayed(lab, TEXT)
    assert TEXT.ask(wire, TEXT.set("mine", b"1")) == DONE
    relay.on_reply = lambda data: [data.replace(b"VALUE mine", b"VALUE hers")]
    assert names_server(TEXT.ask(wire, TEXT.get("mine")), relay, "Protocol error")


def trickle(data, size):
    for at in range(0, len(data), size):
        time.sleep(0.02)
        yield data[at : at + size]


@in_both_protocols
def test_replies_that_keep_coming_do_not_time_out(lab, dialect):
    _, relay, wire = start_relayed(lab, dialect, timeout=500)
    value = b"v" * 1000
    assert dialect.ask(wire, dialect.set("key", value)) == DONE
    relay.on_reply = lambda data: trickle(data, 30)
    assert dialect.ask(wire, dialect.get("key")) == value
    assert dialect.pipeline(wire, [dialect.set("key", b"v")] * 120) == [DONE] * 120


def test_a_large_request_that_keeps_going_does_not_time_out(lab):
    _, relay, wire = start_relayed(lab, RESP2, timeout=700)
    relay.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    relay.on_request = lambda data: trickle(data, 1 << 16)
    began = time.monotonic()
    assert wire.call("SET", "key", b"v" * 4_000_000) == DONE
    assert time.monotonic() - began > 0.7


def test_a_failed_write_that_has_not_left_the_machine_never_arrives(lab):
    relay = lab.start(Relay(lab.redis()))
    relay.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    wire = lab.keep(lab.proxy({"p": pool("redis", [relay], timeout=300)}).connect())
    wait_until_served(RESP2, wire, "key")
    released = []

    def hold_back(data):
        if b"late" in data:
            wait_for(lambda: released)
        return [data]

    relay.on_request = hold_back
    assert "Connection timed out" in wire.call("SET", "key", b"late" * 8000)
    wait_until_served(RESP2, wire, "key")
    clients = len(relay.server.call("CLIENT", "LIST").splitlines())
    released.append(True)
    wait_for(lambda: len(relay.server.call("CLIENT", "LIST").splitlines()) < clients)
    assert wire.call("GET", "key") == b"back"


@in_both_protocols
@pytest.mark.parametrize("on_failure", ["miss", "error"])
def test_a_split_read_follows_on_failure(lab, dialect, on_failure):
    proxy = lab.sharded(dialect.protocol, timeout=400, on_failure=on_failure)
    keys = [proxy.key_on(f"s{i}") for i in range(3)]
    wire = lab.keep(dialect.connect(proxy))
    assert dialect.pipeline(wire, [dialect.set(key, b"v") for key in keys]) == [DONE] * 3
    proxy.servers[0].freeze()
    proxy.servers[2].kill()
    outcomes = dialect.read_many(wire.send(dialect.get_many(keys)), keys)
    if on_failure == "miss":
        assert outcomes == [None, b"v", None]
    else:
        assert all(isinstance(outcome, Error) for outcome in outcomes)
    assert names_server(dialect.ask(wire, dialect.set(keys[2], b"w")), proxy.servers[2])
    assert dialect.ask(wire, dialect.get(keys[1])) == b"v"


def test_a_split_write_with_one_server_down_gives_one_error(lab):
    proxy = lab.sharded("redis", count=2)
    proxy.servers[0].kill()
    write = ("MSET", proxy.key_on("s0"), 1, proxy.key_on("s1"), 2)
    failed, after = lab.keep(proxy.connect()).pipeline([write, ("ECHO", "next")])
    assert names_server(failed, proxy.servers[0])
    assert after == b"next"


@in_both_protocols
def test_a_client_and_a_server_may_both_vanish_under_a_split_request(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=2)
    keys = [proxy.key_on("s0"), proxy.key_on("s1")]
    proxy.servers[0].freeze()
    with dialect.connect(proxy) as wire:
        wire.send(dialect.get_many(keys[::-1]) * 3)
        wait_for(lambda: proxy.metric("server_queue_depth", server="s0") == 3)
    proxy.servers[0].kill()
    wait_for(lambda: proxy.metric("client_connections") == 0)
    wait_until_served(dialect, lab.keep(dialect.connect(proxy)), keys[1])


def test_a_server_that_is_loading_gets_no_requests(lab):
    proxy, relay, wire = start_relayed(lab, RESP2)
    relay.close()
    relay.on_reply = lambda data: [data.replace(b"+PONG", b"-LOADING Redis is loading")]
    relay.start()
    wait_for(lambda: names_server(wire.call("GET", "key"), relay, "it is loading its data"))
    assert proxy.metric("server_up") == 0
    relay.on_reply = lambda data: [data]
    wait_until_served(RESP2, wire, "key")


def test_a_server_that_hangs_up_on_everyone_does_not_make_the_proxy_spin(lab):
    proxy, relay, wire = start_relayed(lab, RESP2)
    relay.on_request = lambda _: [None]
    assert names_server(wire.call("GET", "key"), relay)
    wait_for(lambda: proxy.metric("server_up") == 0)
    before = cpu_seconds(proxy)
    time.sleep(0.3)
    at_most("ms of CPU", 1000 * (cpu_seconds(proxy) - before), 100)


def keepalive_timers(proxy):
    """Whether each of the proxy's connections has one, by its local and remote port."""
    folder = f"/proc/{proxy.pid}"
    mine = {os.readlink(entry) for entry in os.scandir(f"{folder}/fd")}
    with open(f"{folder}/net/tcp") as table:
        rows = [row for row in map(str.split, table) if f"socket:[{row[9]}]" in mine]
    return {
        (int(row[1][-4:], 16), int(row[2][-4:], 16)): row[5].startswith("02:")
        for row in rows
        if row[3] == "01"
    }


def test_connections_on_both_sides_have_keepalive(lab):
    proxy = lab.sharded("redis", count=1)
    assert lab.keep(proxy.connect()).call("SET", "key", 1) == DONE
    ports = {proxy.port, proxy.servers[0].port}
    wait_for(
        lambda: (
            [on for ends, on in keepalive_timers(proxy).items() if ports & {*ends}] == [True] * 3
        )
    )


def test_a_server_serves_again_within_a_second_of_a_partition(lab):
    proxy, relay, wire = start_relayed(lab, RESP2, timeout=3000)
    forgotten = set()

    def swallow(_):
        forgotten.add(threading.current_thread())
        return []

    relay.on_request = swallow
    assert "Connection timed out" in wire.call("GET", "key")
    wait_for(lambda: proxy.metric("server_up") == 0)
    relay.on_request = lambda data: [] if threading.current_thread() in forgotten else [data]
    began = time.monotonic()
    wait_until_served(RESP2, wire, "key")
    at_most("ms to serve again", 1000 * (time.monotonic() - began), 1000)


@pytest.mark.heavy
def test_a_link_that_was_silently_dropped_is_found_out_while_idle(lab):
    proxy, relay, wire = start_relayed(lab, RESP2, timeout=300)
    doomed = set()  # The relay has a thread for each connection.

    def forget_after_first_write(data):
        if threading.current_thread() in doomed:
            return []
        if b"first" in data:
            doomed.add(threading.current_thread())
        return [data]

    relay.on_request = forget_after_first_write
    assert wire.call("SET", "key", "first") == DONE
    wait_for(lambda: proxy.metric("server_timeouts_total") == 1, timeout=25, every=0.1)
    wait_until_served(RESP2, wire, "key")
