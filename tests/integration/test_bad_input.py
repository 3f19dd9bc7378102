"""Malformed, oversized and dribbled requests harm nobody but their sender."""

import socket
import struct

import pytest

from harness import binary
from harness.dialects import BINARY, DONE, META, RESP2, TEXT, in_dialects, in_every_dialect
from harness.pressure import MIB, Bystander, at_most
from harness.process import wait_for
from harness.proxy import pool
from harness.wire import Error, command

WRAPS_TO_3 = 2**64 + 3


def binary_set_header(body_size, key_size=1):
    return binary.HEADER.pack(0x80, binary.SET, key_size, 8, 0, 0, body_size, 0, 0) + bytes(8)


MALFORMED = {
    RESP2: [
        b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\nabc\r\n" % WRAPS_TO_3,
        b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % (512 * MIB + 1),
        b"*2\r\n$3\r\nGET\r\n$-1\r\n",
        b"*2\r\n$3\r\nGET\r\n$-5\r\n",
        b"*%d\r\n" % 2**31,
        b"*%d\r\n" % WRAPS_TO_3,
        b"*1\r\n*1\r\n$4\r\nPING\r\n",
        b"*" + b"1" * 70_000,
        b"*1\r\n$" + b"1" * 70_000,
        b"a" * 70_000,
        b'GET "k\r\n',
    ],
    TEXT: [
        b"set k 0 0 %d\r\nabc\r\n" % WRAPS_TO_3,
        b"set k 0 0 -1\r\nabc\r\n",
        b"set k %d 0 3\r\nabc\r\n" % 10**20,
        b"set k 0 %d 3\r\nabc\r\n" % 10**20,
        b"set k 0 0 3\r\nabcdef\r\n",
        b"set a\0 0 0 1\r\na\r\n",
        b"incr k -1\r\n",
        b"incr k %d\r\n" % WRAPS_TO_3,
        b"cas k 0 0 1 %d\r\na\r\n" % WRAPS_TO_3,
        b"get " + b"k" * 251 + b"\r\n",
        b"get k " + b"k" * 251 + b"\r\n",
    ],
    META: [
        b"ms k %d\r\nabc\r\n" % WRAPS_TO_3,
        b"ms k -1\r\nabc\r\n",
        b"ms k 3 F%d\r\nabc\r\n" % 10**20,
        b"ms k 3\r\nabcdef\r\n",
        b"ms a\0 1\r\na\r\n",
        b"mg k v T%d\r\n" % 10**20,
        b"mg " + b"k" * 251 + b" v\r\n",
        b"mg !!! b v\r\n",
    ],
    BINARY: [
        binary_set_header(4) + b"k",
        binary_set_header(9, key_size=200) + b"k",
        binary.packet(binary.GET, b"k" * 251),
        binary.packet(binary.GET, b"k", extras=bytes(4)),
        binary.packet(binary.SET, b"k", b"no extras"),
        binary.packet(0x7F),
    ],
}


def assert_links_never_broke(proxy):
    for fault in ("errors", "closes", "timeouts"):
        assert proxy.metric(f"server_{fault}_total") == 0


@in_dialects(*MALFORMED)
def test_a_malformed_request_gets_an_error_and_leaves_the_link_alone(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=1)
    bystander = Bystander(lab, proxy, dialect, "key")
    for request in MALFORMED[dialect]:
        with dialect.connect(proxy) as wire:
            wire.send(request)
            bystander.check()
            assert isinstance(dialect.read(wire), Error), request[:60]
            bystander.check()
    assert_links_never_broke(proxy)


def test_a_malformed_noreply_write_does_not_shift_another_clients_replies(lab):
    proxy = lab.sharded("memcached", count=1)
    bystander = Bystander(lab, proxy, TEXT, "key")
    wire = lab.keep(proxy.connect())
    for _ in range(20):
        wire.send(b"set k %d 0 3 noreply\r\nabc\r\n" % 10**20)
        bystander.check()
    assert_links_never_broke(proxy)


@pytest.mark.parametrize(("start", "limit"), [(b"set ", MIB), (b"mg ", MIB), (b"get ", 80 * MIB)])
def test_an_endless_memcached_line_is_cut_short(lab, start, limit):
    proxy = lab.sharded("memcached", count=1)
    wire = lab.keep(proxy.connect()).send(start + b"k " * (limit // 2))
    assert isinstance(TEXT.read(wire), Error)
    assert wire.is_closed()
    Bystander(lab, proxy, TEXT, "key")


@in_dialects(TEXT, META, BINARY)
def test_an_oversized_item_fails_alone(lab, dialect):
    proxy = lab.sharded("memcached", count=1)
    bystander = Bystander(lab, proxy, dialect, "key")
    wire = lab.keep(dialect.connect(proxy))
    # The server refuses the first, for its own overhead, and the proxy the second.
    for size in (MIB - 10, 3 * MIB):
        request = dialect.set("large", b"v" * size)
        wire.send(request[: size // 2])
        bystander.check()
        assert "too large" in dialect.ask(wire, request[size // 2 :]).lower()
        assert dialect.ask(wire, dialect.get("key")) == b"mine"
    assert_links_never_broke(proxy)


def test_the_limit_on_a_value_follows_the_servers_own(lab):
    proxy = lab.proxy({"p": pool("redis", [lab.redis("--proto-max-bulk-len", "1mb")])})
    wire = lab.keep(proxy.connect())
    assert wire.call("SET", "key", b"v" * MIB) == DONE
    assert wire.call("SET", "key", b"v" * (MIB + 1)) == "ERR Protocol error: invalid bulk length"
    assert_links_never_broke(proxy)


def test_requests_and_replies_as_large_and_deep_as_redis_allows_pass(lab):
    wire = lab.keep(lab.sharded("redis", count=1).connect())
    assert wire.send(b"SET key " + b"v" * 65_000 + b"\r\n").reply() == DONE
    assert wire.call("RPUSH", "list", *[b"v"] * 1_100_000) == 1_100_000
    nest = "local t = 1 for i = 1, 2000 do t = {t} end return t"
    expected = b"*1\r\n" * 2000 + b":1\r\n"
    assert wire.send(command("EVAL", nest, 0)).read(len(expected)) == expected


@pytest.mark.parametrize(
    ("protocol", "start"),
    [
        ("redis", b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$500000000\r\nv"),
        ("redis", b"*2000000000\r\n$1\r\nv\r\n"),
        ("memcached", b"set k 0 0 500000000\r\nv"),
        ("memcached", b"ms k 500000000\r\nv"),
        ("memcached", binary_set_header(500_000_000) + b"kv"),
    ],
    ids=["value", "arguments", "text", "meta", "binary"],
)
def test_a_declared_length_reserves_no_memory(lab, protocol, start):
    server = lab.redis() if protocol == "redis" else lab.memcached("-I", "512m", "-m", 1024)
    proxy = lab.proxy({"p": pool(protocol, [server])})
    lab.keep(proxy.connect()).send(start)
    wait_for(lambda: proxy.metric("buffered_bytes") == len(start))
    before = proxy.rss("VmData")
    for _ in range(20):
        lab.keep(proxy.connect()).send(start)
    wait_for(lambda: proxy.metric("buffered_bytes") == 21 * len(start))
    at_most("MiB reserved", (proxy.rss("VmData") - before) / MIB, 32)
    proxy.kill()


@in_every_dialect
def test_requests_may_come_a_byte_at_a_time(lab, dialect):
    wire = lab.keep(dialect.connect(lab.sharded(dialect.protocol, count=1)))
    value = b"a\r\nb" * 50
    for byte in dialect.set("key", value) + dialect.get("key"):
        wire.send(bytes([byte]))
    assert [dialect.read(wire), dialect.read(wire)] == [DONE, value]


@in_every_dialect
def test_a_client_that_half_closes_gets_all_its_replies(lab, dialect):
    wire = lab.keep(dialect.connect(lab.sharded(dialect.protocol, count=2)))
    values = {f"key{i}": b"%d," % i * 2000 for i in range(10)}
    wire.send(b"".join(dialect.set(*item) for item in values.items()))
    wire.send(b"".join(map(dialect.get, values)) * 300 + dialect.get("unfinished")[:-1])
    wire.socket.shutdown(socket.SHUT_WR)
    assert [dialect.read(wire) for _ in range(3010)] == [DONE] * 10 + [*values.values()] * 300
    assert wire.is_closed()


def test_a_client_that_resets_in_the_middle_of_a_value_writes_nothing(lab):
    proxy = lab.sharded("redis", count=1)
    with proxy.connect() as wire:
        wire.send(RESP2.set("key", b"v" * 100_000)[:-10])
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_for(lambda: proxy.metric("client_errors_total") + proxy.metric("client_closes_total"))
    wait_for(lambda: proxy.metric("buffered_bytes") == 0)
    assert lab.keep(proxy.connect()).call("GET", "key") is None


def test_a_clients_bytes_cannot_break_out_of_an_error_or_a_log_line(lab):
    proxy = lab.sharded("redis", count=1, users=[{"password": "secret"}])
    wire = lab.keep(proxy.connect())
    forged = b"x\r\n+forged\r\n"
    assert isinstance(wire.call("AUTH", forged, forged), Error)
    assert wire.call("AUTH", "secret") == DONE
    for args in ([forged], ["nope", forged], ["CLIENT", forged], ["HELLO", 2, forged]):
        error, after = wire.pipeline([args, ("ECHO", "next")])
        assert isinstance(error, Error)
        assert after == b"next"
    assert wire.send(b"*1\r\n\n\r\n").reply().startswith("ERR Protocol error")
    assert wire.is_closed()
    proxy.close()
    assert all(line.startswith("[") for line in proxy.log().splitlines())


def test_a_client_cannot_flood_the_log(lab):
    proxy = lab.sharded("redis", count=1, users=[{"password": "secret"}])
    with proxy.connect() as wire:
        assert all(isinstance(r, Error) for r in wire.pipeline([("AUTH", "wrong")] * 5000))
    proxy.close()
    assert 0 < proxy.log().count("failed to log in") < 500
