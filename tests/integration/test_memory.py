"""Memory stays bounded whatever clients and servers do, and other clients go on being served."""

import resource
import socket
import time

import pytest

from harness.dialects import (
    DONE,
    RESP2,
    TEXT,
    in_both_protocols,
    in_every_dialect,
)
from harness.pressure import KIB, MIB, Bystander, at_most, cpu_seconds, offer, peak_mib
from harness.process import SANITIZER, wait_for
from harness.proxy import pool
from harness.wire import Error

LARGE = b"v" * 500_000


@pytest.fixture(autouse=True)
def many_descriptors():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def connect_many(lab, proxy, dialect, count):
    return [lab.keep(dialect.connect(proxy)) for _ in range(count)]


def start_with_large_value(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=1)
    bystander = Bystander(lab, proxy, dialect, "small")
    assert dialect.ask(bystander.wire, dialect.set("large", LARGE)) == DONE
    return proxy, bystander


@in_every_dialect
@pytest.mark.alone
def test_clients_that_never_read_stay_inside_the_budget_and_delay_nobody(lab, dialect):
    proxy, bystander = start_with_large_value(lab, dialect)
    readers = connect_many(lab, proxy, dialect, 50)
    readers[0].send(dialect.get("large") * 2000)
    bystander.check_for(0.2)
    at_most("MiB with one reader", peak_mib(proxy), 256)
    at_most("ms with one reader", bystander.slowest_ms, 250)

    for reader in readers[1:]:
        reader.send(dialect.get("large") * 2000)
    bystander.check_for(0.6)
    print(f"ms with fifty readers: {bystander.slowest_ms:.1f}")
    at_most("MiB with fifty readers", peak_mib(proxy), 128)
    assert all(dialect.read(readers[0]) == LARGE for _ in range(50))
    proxy.kill()


@in_both_protocols
def test_reads_left_behind_by_a_client_do_not_crowd_the_link(lab, dialect):
    proxy, _ = start_with_large_value(lab, dialect)
    with dialect.connect(proxy) as reader:
        reader.send(dialect.get("large") * 400)
        assert dialect.read(reader) == LARGE
    depths = []

    def all_have_run():
        depths.append(proxy.metric("server_queue_depth"))
        return proxy.metric("client_connections") == 1

    wait_for(all_have_run, timeout=30)
    assert max(depths) <= 4


@in_both_protocols
def test_a_client_past_the_budget_is_dropped_and_the_link_goes_on(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=1, buffer_memory="4mb")
    bystander = Bystander(lab, proxy, dialect, "small")
    assert dialect.ask(bystander.wire, dialect.set("large", LARGE)) == DONE
    reader = lab.keep(dialect.connect(proxy))
    # Small replies open its window, so the large ones are all asked for at once.
    reader.send(dialect.get("small") * 2000 + dialect.get("large") * 2000)
    wait_for(lambda: proxy.metric("errors_total", reason="slow_client") == 1)
    bystander.check()
    assert proxy.metric("server_errors_total") == 0
    wait_for(lambda: "past its buffer_memory" in proxy.log())
    at_most("MiB", peak_mib(proxy), 64)


@pytest.mark.heavy
def test_a_crowd_that_never_reads_is_thinned_out(lab):
    proxy, bystander = start_with_large_value(lab, TEXT)
    for reader in connect_many(lab, proxy, TEXT, 400):
        reader.send(TEXT.get("large") * 2000)
    wait_for(lambda: proxy.metric("errors_total", reason="slow_client"), timeout=30)
    bystander.check_for(1.5)
    at_most("MiB", peak_mib(proxy), 256)
    print(f"ms: {bystander.slowest_ms:.1f}")
    proxy.kill()


def flood_frozen_server(lab, dialect, clients, size):
    proxy = lab.sharded(dialect.protocol, count=2)
    live = proxy.keys_on("s1", 2)
    small = Bystander(lab, proxy, dialect, live[0])
    large = Bystander(lab, proxy, dialect, live[1], b"m" * 100_000)
    writers = connect_many(lab, proxy, dialect, clients)
    request = dialect.set(proxy.key_on("s0"), b"v" * size)
    proxy.servers[0].freeze()
    times = 500_000_000 // clients // size
    offer(writers, request, times, 0.7, meanwhile=small.check)
    large.check()
    at_most("MiB", peak_mib(proxy), 256)
    at_most("ms for a small value", small.slowest_ms, 250)
    print(f"ms for a 100 KB value: {large.slowest_ms:.1f}")
    proxy.kill()


@in_every_dialect
@pytest.mark.alone
def test_writes_to_a_frozen_server_wait_in_their_clients(lab, dialect):
    flood_frozen_server(lab, dialect, clients=10, size=100_000)


@pytest.mark.heavy
@in_both_protocols
@pytest.mark.parametrize(("clients", "size"), [(500, 1_000_000), (5000, 100_000), (500, 1000)])
@pytest.mark.alone
def test_a_crowd_that_writes_to_a_frozen_server_stays_bounded(lab, dialect, clients, size):
    flood_frozen_server(lab, dialect, clients, size)


@in_both_protocols
def test_writers_take_turns_when_their_values_outgrow_the_budget(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=1, workers=2, buffer_memory="1mb")
    writers = connect_many(lab, proxy, dialect, 20)
    request = dialect.set("key", LARGE)
    for part in (request[:100_000], request[100_000:]):
        for writer in writers:
            writer.send(part)
    assert [dialect.read(writer) for writer in writers] == [DONE] * 20


def test_open_transactions_count_against_the_budget(lab):
    proxy = lab.sharded("redis", count=1, buffer_memory="4mb")
    wires = connect_many(lab, proxy, RESP2, 40)
    for wire in wires:
        assert wire.call("MULTI") == DONE
    offer(wires, RESP2.set("key", b"v" * 10_000), 300, 0.5, meanwhile=lambda: None)
    assert proxy.metric("buffered_bytes") < 12 * MIB
    proxy.kill()


def test_a_full_pool_does_not_starve_another(lab):
    frozen, live = lab.redis(), lab.redis()
    proxy = lab.proxy(
        {
            "full": pool("redis", [frozen], buffer_memory="4mb"),
            "other": pool("redis", [live], buffer_memory="4mb"),
        }
    )
    bystander = Bystander(lab, proxy, RESP2, "key", LARGE, pool="other")
    writers = connect_many(lab, proxy, RESP2, 40)
    frozen.freeze()
    offer(writers, RESP2.set("key", LARGE), 20, 0.5, meanwhile=bystander.check)
    assert proxy.metric("server_unsent_bytes", pool="full") > 0
    assert proxy.metric("errors_total", pool="other") == 0
    proxy.kill()


def test_clients_that_stop_in_the_middle_of_a_value_give_way(lab):
    proxy = lab.sharded("redis", count=1, buffer_memory="1mb")
    for idler in connect_many(lab, proxy, RESP2, 2):
        idler.send(RESP2.set("key", 2 * LARGE)[:600_000])
    wait_for(lambda: proxy.metric("buffered_bytes") > MIB)
    Bystander(lab, proxy, RESP2, "key", LARGE)
    assert proxy.metric("errors_total", reason="slow_client") > 0


@pytest.mark.heavy
@in_every_dialect
def test_a_million_commands_may_be_written_before_any_reply_is_read(lab, dialect):
    proxy = lab.sharded(dialect.protocol)
    values = {f"key{i}": b"%d," % i * 20 for i in range(500)}
    requests = [r for k, v in values.items() for r in (dialect.set(k, v), dialect.get(k))]
    wire = lab.keep(dialect.connect(proxy))
    assert dialect.pipeline(wire, requests) == [r for v in values.values() for r in (DONE, v)]
    # Decoding a million replies would be slow, so the bytes of a thousand stand for the rest.
    requests = [dialect.get(key) for key in values] * 2
    with dialect.connect(proxy) as sample:
        sample.send(b"".join(requests)).socket.shutdown(socket.SHUT_WR)
        replies = sample.file.read()
    assert all(value in replies for value in values.values())
    wire.socket.settimeout(100)
    wire.send(b"".join(requests) * 1000)
    assert all(wire.read(len(replies)) == replies for _ in range(1000))
    at_most("MiB", peak_mib(proxy), 256)


@pytest.mark.heavy
def test_a_value_as_large_as_redis_allows_passes(lab):
    proxy = lab.sharded("redis", count=1)
    wire = lab.keep(proxy.connect())
    wire.socket.settimeout(100)
    block = bytes(range(256)) * (MIB // 256)
    wire.send(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % (512 * MIB))
    for _ in range(512):
        wire.send(block)
    assert wire.send(b"\r\n").reply() == DONE
    assert wire.send(RESP2.get("k")).line() == b"$%d\r\n" % (512 * MIB)
    assert all(wire.read(MIB) == block for _ in range(512))
    at_most("MiB", peak_mib(proxy), 1100)


@pytest.mark.heavy
@in_every_dialect
def test_memory_is_given_back_after_a_burst_of_huge_values(lab, dialect):
    redis = dialect.protocol == "redis"
    server = lab.redis() if redis else lab.memcached("-I", "64m", "-m", 1024)
    proxy = lab.proxy({"p": pool(dialect.protocol, [server])})
    wires = connect_many(lab, proxy, dialect, 3)
    start = proxy.rss()
    value = b"v" * 50_000_000
    for request, outcome in ((dialect.set("key", value), DONE), (dialect.get("key"), value)):
        for wire in wires:
            wire.send(request)
        assert all(dialect.read(wire) == outcome for wire in wires)
    ended = time.monotonic()
    wait_for(lambda: SANITIZER or proxy.rss() - start <= 16 * MIB, timeout=3)
    print(f"{(proxy.rss() - start) / MIB:.1f} MiB over, {time.monotonic() - ended:.2f} s later")


@pytest.mark.heavy
@in_both_protocols
def test_an_idle_client_costs_at_most_a_kibibyte(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=1)
    Bystander(lab, proxy, dialect, "key")
    start = proxy.rss()
    for _ in range(10_000):
        assert dialect.ask(lab.keep(dialect.connect(proxy)), dialect.get("key")) == b"mine"
    at_most("bytes each", (proxy.rss() - start) / 10_000, KIB)


def test_the_soft_limit_on_descriptors_is_raised(lab):
    proxy = lab.proxy({"p": pool("redis", [lab.redis()])}, wrapper=["prlimit", "--nofile=64:999"])
    assert resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE) == (999, 999)


@pytest.mark.parametrize(
    ("dialect", "refusal"),
    [(RESP2, "ERR max number of clients reached"), (TEXT, "ERROR Too many open connections")],
    ids=["redis", "memcached"],
)
def test_clients_past_the_limit_on_descriptors_are_refused(lab, dialect, refusal):
    servers = [getattr(lab, dialect.protocol)() for _ in range(3)]
    proxy = lab.proxy({"p": pool(dialect.protocol, servers)}, wrapper=["prlimit", "--nofile=128"])
    wires = connect_many(lab, proxy, dialect, 200)
    assert dialect.read(wires[-1]) == Error(refusal)
    assert wires[-1].is_closed()

    # No link was open until now.
    writes = [dialect.set(f"key{i}", b"v") for i in range(30)]
    assert dialect.pipeline(wires[0], writes) == [DONE] * 30
    before = cpu_seconds(proxy)
    time.sleep(0.3)
    at_most("ms of CPU at the limit", 1000 * (cpu_seconds(proxy) - before), 100)

    for wire in wires:
        wire.close()
    wait_for(lambda: proxy.metric("client_connections") == 0)
    Bystander(lab, proxy, dialect, "key")
