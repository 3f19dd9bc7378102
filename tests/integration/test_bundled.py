"""Servers that the proxy starts itself, as caches and with persistence."""

import os
import select
import signal
from pathlib import Path

import pytest

from harness.cli import fail_to_reload, refusal, run, wait_for_log
from harness.process import wait_for
from harness.proxy import Proxy, pool
from harness.wire import Error

KEYS = [f"key{i}" for i in range(60)]
VALUES = [key.encode() for key in KEYS]


def children(proxy):
    def parent(stat):
        try:
            return int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            return None

    return {int(s.parent.name) for s in Path("/proc").glob("[0-9]*/stat") if parent(s) == proxy.pid}


def fill(proxy):
    with proxy.connect() as wire:
        assert set(wire.pipeline(("SET", key, key) for key in KEYS)) == {"OK"}


def contents(proxy):
    with proxy.connect() as wire:
        return wire.call("MGET", *KEYS)


def caches(count):
    return {name: pool(name, bundled={"count": count}) for name in ("redis", "memcached")}


def store(lab, persistence, **settings):
    bundled = {"count": 2, "persistence": persistence, "dir": str(lab.root / "data"), **settings}
    return {"p": pool("redis", bundled=bundled)}


def replace_servers(proxy):
    killed = children(proxy)
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: len(children(proxy) - killed) == len(killed))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_bundled_servers_share_the_keys_and_never_outlive_the_proxy(lab, number):
    proxy = Proxy(lab.folder(), caches(2))
    proxy.options["env"] = os.environ | {"TMPDIR": str(lab.root)}
    lab.start(proxy)
    fill(proxy)
    with proxy.connect("memcached") as wire:
        assert {wire.store(key, key) for key in KEYS} == {b"STORED\r\n"}
    for name in proxy.config["pools"]:
        for server in ("bundled-1", "bundled-2"):
            assert proxy.metric("server_requests_total", pool=name, server=server) > 10
    servers = [os.pidfd_open(pid) for pid in children(proxy)]
    assert len(servers) == 4
    proxy.signal(number)
    for server in servers:
        assert select.select([server], [], [], 20)[0]
        os.close(server)


def test_repeated_signals_do_not_cut_a_shutdown_short(lab):
    def stopped():
        proxy.signal(signal.SIGTERM)
        return not proxy.running

    proxy = lab.proxy(store(lab, "snapshot"))
    fill(proxy)
    wait_for(stopped, timeout=30, every=0.001)
    assert proxy.popen.returncode == 0
    assert len(list(lab.root.glob("data/shard-*/dump.rdb"))) == 2


def test_a_killed_server_comes_back(lab):
    proxy = lab.proxy(caches(1))
    replace_servers(proxy)
    with proxy.connect("redis") as redis, proxy.connect("memcached") as memcached:
        wait_for(lambda: redis.call("SET", "k", "v") == "OK")
        wait_for(lambda: memcached.store("k", "v") == b"STORED\r\n")


def test_a_missing_program_names_its_package(lab):
    outcome = run("-c", Proxy(lab.folder(), caches(1)).config_path, env={"PATH": str(lab.root)})
    assert outcome.returncode == 1
    assert "install the package 'memcached'" in outcome.stderr


def test_a_full_cache_evicts_and_a_full_store_refuses(lab):
    pools = store(lab, "snapshot", count=1, memory="4mb")
    proxy = lab.proxy(pools | {"cache": pool("redis", bundled={"count": 1, "memory": "4mb"})})
    with proxy.connect("cache") as cache, proxy.connect("p") as kept:
        assert {cache.call("SET", key, "x" * 100_000) for key in KEYS} == {"OK"}
        assert cache.call("DBSIZE") < len(KEYS)
        replies = [kept.call("SET", key, "x" * 100_000) for key in KEYS]
        assert isinstance(replies[-1], Error)
        assert replies[-1].startswith("OOM")
        assert kept.call("DBSIZE") == replies.count("OK")


def test_a_reload_keeps_the_servers_that_it_still_needs(lab):
    proxy = lab.proxy({"p": pool("redis", bundled={"count": 2})})
    bundled, first = proxy.config["pools"]["p"]["bundled"], children(proxy)
    fill(proxy)
    bundled |= {"count": 3, "memory": "32mb"}
    proxy.reload()
    assert children(proxy) > first
    bundled["count"] = 2
    proxy.reload()
    assert children(proxy) == first
    assert contents(proxy) == VALUES


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("persistence", ["snapshot", "log"])
def test_data_survives_a_restart_of_the_proxy(lab, persistence, number):
    proxy = Proxy(lab.folder(), store(lab, persistence))
    proxy.options["env"] = os.environ | {"TMPDIR": str(lab.root)}
    fill(lab.start(proxy))
    proxy.signal(number)
    proxy.popen.wait(30)
    assert contents(proxy.start()) == VALUES


def test_a_log_survives_the_killing_of_its_servers(lab):
    proxy = lab.proxy(store(lab, "log"))
    fill(proxy)
    replace_servers(proxy)
    wait_for(lambda: contents(proxy) == VALUES)


def test_a_ring_that_would_strand_keys_is_refused(lab):
    proxy = lab.proxy(store(lab, "snapshot"))
    fill(proxy)
    proxy.config["pools"]["p"]["bundled"]["count"] = 3
    proxy.save()
    fail_to_reload(proxy)
    wait_for_log(proxy, "'count: 3' would strand its keys")
    assert contents(proxy) == VALUES
    proxy.close()
    assert "'count: 3' would strand" in refusal(lab, proxy.config["pools"])
    rehashed = {"p": store(lab, "snapshot")["p"] | {"hash": "md5"}}
    assert "'hash: md5' would strand" in refusal(lab, rehashed)
    assert "'persistence: log' would strand" in refusal(lab, store(lab, "log"))
    assert contents(lab.proxy(store(lab, "snapshot"))) == VALUES


def test_two_proxies_cannot_share_a_folder(lab):
    lab.proxy(store(lab, "log"))
    assert "is in use by another ringmux" in refusal(lab, store(lab, "log"))
