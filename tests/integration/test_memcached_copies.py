"""A memcached pool with `copies`, in every dialect."""

import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import binary
from harness.process import wait_for


class Text:
    """A write gives whether it succeeded. A read gives the value, or None."""

    def __init__(self, wire):
        self.wire = wire

    def set(self, key, value):
        return self.wire.store(key, value) == b"STORED\r\n"

    def get(self, key):
        return self.wire.fetch(key)

    def incr(self, key):
        return self.wire.ask(f"incr {key} 1").strip().isdigit()

    def delete(self, key):
        return self.wire.ask(f"delete {key}") == b"DELETED\r\n"


class Meta(Text):
    def set(self, key, value):
        return self.wire.ask(f"ms {key} {len(str(value))}\r\n{value}") == b"HD\r\n"

    def get(self, key):
        reply = self.wire.ask(f"mg {key} v")
        return None if reply == b"EN\r\n" else reply.split(b"\r\n")[1]

    def incr(self, key):
        return self.wire.ask(f"ma {key}") == b"HD\r\n"

    def delete(self, key):
        return self.wire.ask(f"md {key}") == b"HD\r\n"


class Binary(Text):
    def ask(self, packet):
        return binary.read_packet(self.wire.send(packet))

    def set(self, key, value):
        return self.ask(binary.set_packet(key, value)).status == 0

    def get(self, key):
        reply = self.ask(binary.packet(binary.GET, key))
        return None if reply.status == 1 else reply.value

    def incr(self, key):
        extras = struct.pack("!QQI", 1, 0, 2**32 - 1)
        return self.ask(binary.packet(binary.INCREMENT, key, extras=extras)).status == 0

    def delete(self, key):
        return self.ask(binary.packet(binary.DELETE, key)).status == 0


DIALECTS = [Text, Meta, Binary]
KEYS = [f"key{i}" for i in range(30)]


def held(proxy, key, flags="v"):
    """What each server that holds `key` says of it."""
    replies = []
    for server in proxy.servers:
        with server.connect() as wire:
            replies.append(wire.ask(f"mg {key} {flags}"))
    return [reply for reply in replies if reply != b"EN\r\n"]


def is_out(proxy, name):
    return proxy.metric("server_ejected", server=name) == 1


@pytest.mark.parametrize("copies", [2, 3])
def test_every_kind_of_write_leaves_the_copies_equal(lab, copies):
    proxy = lab.sharded("memcached", count=4, copies=copies)
    wire = lab.keep(proxy.connect())

    def after(request):
        wire.ask(request)
        replies = held(proxy, "k", "f v")
        assert replies == replies[:1] * copies
        return b"".join(replies[:1])

    assert after("add k 5 0 1\r\n1") == after("add k 0 0 1\r\nx") == b"VA 1 f5\r\n1\r\n"
    assert after("append k 0 0 1\r\n2") == b"VA 2 f5\r\n12\r\n"
    assert after("incr k 10") == after("cas k 0 0 1 999999\r\nx") == b"VA 2 f5\r\n22\r\n"
    cas = int(wire.ask("gets k").split()[4])
    assert after(f"cas k 6 0 1 {cas}\r\n7") == after("md k C999999") == b"VA 1 f6\r\n7\r\n"
    for touch, ttl in (("touch k 500", 500), ("gat 900 k", 900), ("mg k T7000", 7000)):
        after(touch)
        assert all(ttl - 30 < int(reply[4:]) <= ttl for reply in held(proxy, "k", "t"))
    assert after("delete k") == b""


def test_a_client_still_wins_the_right_to_renew_a_stale_item(lab):
    proxy = lab.sharded("memcached", copies=2)
    wire = lab.keep(proxy.connect())
    wire.store("k", "old")
    assert wire.ask("md k I") == b"HD\r\n"
    assert wire.ask("add k 0 0 1\r\nx") == b"NOT_STORED\r\n"
    assert wire.ask("mg k v") == b"VA 3 X W\r\nold\r\n"
    assert len(held(proxy, "k")) == 1


@pytest.mark.workers
def test_concurrent_writers_leave_both_copies_equal(lab):
    proxy = lab.sharded("memcached", workers=2, copies=2, server_connections=3)
    clients = [dialect(lab.keep(proxy.connect())) for dialect in DIALECTS * 2]
    clients[0].set("counter", 0)

    def write(number):
        for step in range(6):
            assert clients[number].incr("counter")
            assert clients[number].set("last", f"{number}-{step}")
            if (number + step) % 2:
                clients[number].delete("flapping")
            else:
                clients[number].set("flapping", number)

    with ThreadPoolExecutor(len(clients)) as writers:
        for round_ in range(1, 21):
            list(writers.map(write, range(len(clients))))
            count = str(36 * round_)
            assert held(proxy, "counter") == [f"VA {len(count)}\r\n{count}\r\n".encode()] * 2
            first, second = held(proxy, "last")
            assert first == second
            flapping = held(proxy, "flapping")
            assert len(set(flapping)) <= 1
            assert clients[0].delete("flapping") == bool(flapping)


@pytest.mark.workers
@pytest.mark.parametrize("dialect", DIALECTS)
def test_killing_a_server_under_load_loses_no_key_and_no_answered_write(lab, dialect):
    proxy = lab.sharded("memcached", workers=2, copies=2)
    clients = [dialect(lab.keep(proxy.connect())) for _ in range(5)]
    assert all(clients[0].set(key, 0) for key in KEYS)
    outcomes = {key: [] for key in KEYS}
    stop = threading.Event()

    def load(client):
        for key in KEYS * 2000:
            if stop.is_set():
                return
            outcomes[key].append(client.incr(key))
            answered = outcomes[key].count(True)
            assert int(client.get(key)) >= answered

    def wait_for_rounds(count):
        goal = len(outcomes[KEYS[-1]]) + count
        wait_for(lambda: len(outcomes[KEYS[-1]]) >= goal or any(w.done() for w in work), 60)

    with ThreadPoolExecutor(len(clients)) as threads:
        work = [threads.submit(load, client) for client in clients]
        try:
            wait_for_rounds(10)
            proxy.servers[0].kill()
            wait_for(lambda: is_out(proxy, "s0"))
            wait_for_rounds(10)
        finally:
            stop.set()
    assert [one.result() for one in work] == [None] * len(work)
    for key in KEYS:
        assert outcomes[key].count(True) <= int(clients[0].get(key)) <= len(outcomes[key])
        assert clients[0].incr(key)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_read_caught_by_a_death_is_answered_by_the_other_copy(lab, dialect):
    proxy = lab.sharded("memcached", copies=2)
    client, key = dialect(lab.keep(proxy.connect())), proxy.key_on("s0")
    client.set(key, "v")
    proxy.servers[0].freeze()
    with ThreadPoolExecutor() as reader:
        read = reader.submit(client.get, key)
        wait_for(lambda: proxy.metric("server_queue_depth", server="s0"))
        proxy.servers[0].kill()
        assert read.result() == b"v"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_server_that_missed_writes_is_cleaned_before_it_serves(lab, dialect):
    proxy = lab.sharded("memcached", copies=2, timeout=1000)
    client = dialect(lab.keep(proxy.connect()))
    changed, deleted, untouched = proxy.keys_on("s0", 3)
    for key in (changed, deleted, untouched):
        wait_for(lambda key=key: client.set(key, "old"))
    proxy.servers[0].freeze()
    wait_for(lambda: client.get(untouched) and is_out(proxy, "s0"))
    wait_for(lambda: client.set(changed, "new"))
    assert client.delete(deleted)
    proxy.servers[0].thaw()
    wait_for(lambda: not is_out(proxy, "s0"))
    assert [client.get(key) for key in (changed, deleted, untouched)] == [b"new", None, b"old"]
    assert held(proxy, changed) == [b"VA 3\r\nnew\r\n"]


def test_a_server_that_restarts_empty_hides_no_key(lab):
    proxy = lab.sharded("memcached", copies=2)
    wire = lab.keep(proxy.connect())
    assert all(Text(wire).set(key, key) for key in KEYS)
    proxy.servers[0].kill()
    wait_for(lambda: wire.fetch(" ".join(KEYS)) and is_out(proxy, "s0"))
    proxy.servers[0].start()
    wait_for(lambda: not is_out(proxy, "s0"))
    assert [wire.fetch(key) for key in KEYS] == [key.encode() for key in KEYS]
