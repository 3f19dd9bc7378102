"""Pools, addresses, workers and the PROXY header."""

import socket
import struct
from collections import Counter

import pytest

from harness import binary
from harness.cli import port_of, refusal, run, wait_for_log
from harness.process import HOST, free_port, wait_for
from harness.proxy import pool
from harness.wire import Wire


def test_many_pools_are_each_announced_and_kept_apart(lab):
    server = lab.redis("--databases", 64)
    proxy = lab.proxy({f"p{i}": pool("redis", [server], redis_db=i) for i in range(64)})
    for name, settings in proxy.config["pools"].items():
        with proxy.connect(name) as wire:
            assert wire.call("SETNX", "k", name) == 1
        wait_for_log(proxy, f"pool {name} (redis) listens on {settings['listen']}")


def test_ipv4_ipv6_and_unix_sockets_work_on_both_sides(lab):
    folder, port = lab.folder(), free_port()
    servers = [
        lab.redis(),
        lab.redis("--bind", HOST, "::1"),
        lab.redis("--unixsocket", folder / "s"),
    ]
    addresses = [servers[0].address, f"[::1]:{servers[1].port}", str(folder / "s")]
    doors = {
        f"{HOST}:{port}": (HOST, port),
        f"[::1]:{port}": ("::1", port),
        str(folder / "p"): folder / "p",
    }
    proxy = lab.proxy({f"p{i}": pool("redis", addresses, listen=a) for i, a in enumerate(doors)})
    keys = [proxy.key_on(f"s{i}") for i in range(3)]
    for door in doors.values():
        with Wire(door) as wire:
            wire.pipeline(("INCR", key) for key in keys)
    assert [server.call("GET", key) for server, key in zip(servers, keys, strict=True)] == [
        b"3"
    ] * 3


def test_locate_names_the_server_that_really_holds_a_key(lab):
    proxy = lab.sharded("redis")
    keys = ["plain", "{tag}a", "{tag}b", "[a,b]", "two words", "ключ"]
    lab.keep(proxy.connect()).pipeline(("SET", key, 1) for key in keys)
    lines = run("locate", "-c", proxy.config_path, "p", *keys).stdout.splitlines()
    for key, line in zip(keys, lines, strict=True):
        ((index, holder),) = ((i, s) for i, s in enumerate(proxy.servers) if s.call("EXISTS", key))
        assert line == f"{key}\ts{index}\t{holder.address}"
    assert run("locate", "-c", proxy.config_path, "absent", "k").returncode == 1


@pytest.mark.workers
def test_clients_are_spread_evenly_over_the_workers(lab):
    proxy = lab.sharded("redis", 1, workers=4)
    wires = [lab.keep(proxy.connect()) for _ in range(40)]
    # A client's id, modulo the number of workers, is its worker.
    assert Counter(wire.call("CLIENT", "ID") % 4 for wire in wires) == dict.fromkeys(range(4), 10)


@pytest.mark.parametrize("unix", [False, True])
def test_a_second_proxy_on_an_address_fails_and_leaves_the_first_alone(lab, unix):
    settings = pool("redis", [lab.redis()], **({"listen": str(lab.root / "s")} if unix else {}))
    first = lab.proxy({"p": settings}, workers=2)
    complaint = f"pool p: cannot listen on {settings['listen']}: Address already in use"
    assert complaint in refusal(lab, {"p": settings}, admin=first.config["admin"])
    with Wire(settings["listen"] if unix else first.port) as wire:
        assert wire.call("PING") == "PONG"
    other = {"p": pool("redis", [lab.redis()])}
    assert "the admin port cannot listen" in refusal(lab, other, admin=first.config["admin"])


def test_a_socket_file_is_reused_after_a_kill_and_removed_at_exit(lab):
    path = lab.folder() / "s"
    proxy = lab.sharded("redis", 1, listen=str(path))
    proxy.kill()
    proxy.start()
    with Wire(path) as wire:
        assert wire.call("PING") == "PONG"
    proxy.close()
    assert not path.exists()


def test_reuseport_can_be_turned_on_by_a_reload_to_hand_a_port_over(lab):
    old = lab.sharded("redis", 1)
    settings = old.config["pools"]["p"]
    settings["reuseport"] = True
    old.reload()
    new = lab.proxy({"p": settings})
    old.close()
    assert lab.keep(new.connect()).call("PING") == "PONG"
    settings["reuseport"] = False
    new.reload()
    wait_for_log(new, "turning reuseport off takes effect at the next start")


@pytest.mark.workers
def test_the_first_request_picks_the_pool_of_a_shared_address(lab):
    redis = pool("redis", [lab.redis()])
    memcached = pool("memcached", [lab.memcached()], listen=redis["listen"])
    lab.proxy({"m": memcached, "r": redis}, workers=2)
    silent, resp, inline, text, packets = (lab.keep(Wire(port_of(redis))) for _ in range(5))
    assert resp.call("SET", "k", "redis") == "OK"
    assert text.store("k", "memcached") == b"STORED\r\n"
    assert inline.send("\r\nGET k\r\n").reply() == b"redis"
    assert inline.send("get k\r\n").reply() == b"redis"
    packets.send(binary.packet(binary.GET, "k"))
    assert binary.read_packet(packets).value == b"memcached"
    silent.send("get k\r\n").socket.shutdown(socket.SHUT_WR)
    assert b"memcached" in silent.text_reply()


def header_v2(family, source, extra=b""):
    body = socket.inet_pton(family, source) * 2 + struct.pack("!HH", 4567, 1) + extra
    kind = 0x11 if family == socket.AF_INET else 0x21
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", 0x21, kind, len(body)) + body


HEADERS = {
    b"PROXY TCP4 192.0.2.7 192.0.2.1 4567 1\r\n": "192.0.2.7:4567",
    b"PROXY TCP6 2001:db8::7 2001:db8::1 4567 1\r\n": "[2001:db8::7]:4567",
    header_v2(socket.AF_INET, "192.0.2.8", extra=b"\x04\x00\x02ab"): "192.0.2.8:4567",
    header_v2(socket.AF_INET6, "2001:db8::8"): "[2001:db8::8]:4567",
    b"PROXY UNKNOWN\r\n": f"{HOST}:",
}


@pytest.mark.workers
def test_the_proxy_header_gives_the_clients_address(lab):
    proxy = lab.sharded("redis", 1, workers=2, proxy_protocol=True, users=[{"password": "sesame"}])
    for header, address in HEADERS.items():
        whole, dribbled = (lab.keep(proxy.connect()) for _ in range(2))
        assert whole.send(header + b"AUTH wrong\r\n").reply().startswith("WRONGPASS")
        wait_for_log(proxy, f"client {address}")
        for byte in header:
            dribbled.send(bytes([byte]))
        assert dribbled.call("AUTH", "sesame") == "OK"
        assert f" addr={address}" in dribbled.call("CLIENT", "INFO").decode()
        assert dribbled.call("CLIENT", "LIST").decode().count(f" addr={address}") == 2


def test_a_client_without_a_proxy_header_is_closed(lab):
    proxy = lab.sharded("redis", 1, proxy_protocol=True)
    for start in ("SET k v\r\n", "PROXY TCP4 nonsense\r\nSET k v\r\n", "PROXY " + "x" * 200):
        with proxy.connect() as wire:
            assert wire.send(start).is_closed()
    wait_for(lambda: proxy.log().count("no valid PROXY header") == 3)
    assert proxy.servers[0].call("DBSIZE") == 0
