"""SIGUSR1, and readiness."""

import fcntl
import re
import signal
import time
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness.cli import fail_to_reload, wait_for_log
from harness.process import HOST, free_port, wait_for
from harness.proxy import Proxy, pool
from harness.topologies import info
from harness.wire import Wire

pytestmark = pytest.mark.workers


@pytest.mark.timeout(300)
def test_a_hundred_reloads_lose_repeat_and_reorder_nothing(lab):
    servers = [lab.redis() for _ in range(4)]
    pools = {"p": pool("redis", servers), "m": pool("memcached", [lab.memcached()])}
    proxy = lab.proxy(pools, workers=3)
    redis, extra = pools["p"], pool("redis", servers[:1])
    lines = redis["servers"]
    # Keys that stay put when s3 leaves. The others come and go with it.
    steady = [key for name in ("s0", "s1", "s2") for key in proxy.keys_on(name, 4)]
    watched, queued, jobs, channel = steady[::3]
    counted = [key for key in steady if key not in steady[::3]]
    moving = proxy.key_on("s3")
    worker, sleeper, subscriber, sender, careful, plain, drifter, counter = (
        lab.keep(proxy.connect()) for _ in range(8)
    )
    memcached = lab.keep(proxy.connect("m"))
    memcached.store("n", 0)
    subscriber.pipeline([("SUBSCRIBE", channel)])
    sleeper.send(f"BLPOP {{{jobs}}}idle 0\r\n")

    def check_and_set(n):
        assert careful.call("WATCH", watched) == "OK"
        assert int(careful.call("GET", watched) or 0) == n - 1
        assert careful.pipeline([["MULTI"], ["INCR", watched], ["EXEC"]])[-1] == [n]

    def transact(n):
        replies = [plain.call(*words) for words in (["MULTI"], ["INCR", queued], ["EXEC"])]
        assert replies == ["OK", "QUEUED", [n]]

    def deliver(n):
        worker.send(f"BLPOP {jobs} 0\r\n")
        assert sender.pipeline([("PUBLISH", channel, n), ("RPUSH", jobs, n)]) == [1, 1]
        assert worker.reply()[1] == subscriber.reply()[2] == b"%d" % n

    def increment(n):
        assert memcached.ask("incr n 1") == b"%d\r\n" % n

    def count(n):
        batch = [(name, key) for key in counted for name in ("INCR", "GET")]
        assert counter.pipeline(batch) == [n, b"%d" % n] * len(counted)

    def drift(n):
        assert all(isinstance(r, int) for r in drifter.pipeline([("INCR", moving)] * 5))

    done, deadline = Event(), time.monotonic() + 280

    def repeat(step):
        n = 0
        while not done.wait(0.002) and time.monotonic() < deadline:
            step(n := n + 1)
        return n

    steps = (check_and_set, transact, deliver, increment, count, drift)
    with ThreadPoolExecutor(len(steps)) as threads:
        futures = [threads.submit(repeat, step) for step in steps]
        try:
            for i in range(100):
                redis["servers"] = lines[: 3 + i // 5 % 2]
                redis["timeout"] = 20_000 + i
                redis["server_connections"] = pools["m"]["server_connections"] = 1 + i % 3
                pools.pop("extra") if "extra" in pools else pools.update(extra=extra)
                proxy.reload()
        finally:
            done.set()
    rounds = [future.result() for future in futures]
    assert min(rounds) >= 20
    assert sum(int(server.call("GET", moving) or 0) for server in servers) == 5 * rounds[-1]
    sender.call("RPUSH", f"{{{jobs}}}idle", "awake")
    assert sleeper.reply()[1] == b"awake"
    assert proxy.metric("errors_total") == 0


def test_blocked_clients_and_subscribers_follow_a_moved_key_and_a_watch_fails(lab):
    servers = [lab.redis(), lab.redis()]
    proxy = lab.proxy({"p": pool("redis", servers)}, workers=2)
    key = proxy.key_on("s1")
    blocked, subscriber, sender, watcher = (lab.keep(proxy.connect()) for _ in range(4))
    watcher.call("WATCH", key)
    subscriber.call("SUBSCRIBE", key)
    blocked.send(f"BLPOP {key} 0\r\n")
    wait_for(lambda: info(servers[1], "clients")["blocked_clients"] == "1")
    proxy.config["pools"]["p"]["servers"].pop()
    proxy.reload()
    wait_for(lambda: sender.call("PUBLISH", key, "hello") == 1)
    assert subscriber.reply()[2] == b"hello"
    assert watcher.pipeline([["MULTI"], ["DEL", key], ["EXEC"]])[-1] is None
    sender.call("RPUSH", key, "job")
    assert blocked.reply() == [key.encode(), b"job"]


def test_links_and_counters_carry_on_and_the_log_says_what_moves(lab):
    proxy = lab.sharded("redis", 3, workers=2)
    wire, key = lab.keep(proxy.connect()), proxy.key_on("s0")

    def link():
        wire.call("INCRBY", key, 1)
        return re.findall(rb"id=(\d+) .*cmd=incrby", proxy.servers[0].call("CLIENT", "LIST"))

    keys = [f"k{i}" for i in range(10000)]
    first_link, before = link(), proxy.locate(keys)
    proxy.config["pools"]["p"]["servers"][0]["weight"] = 2
    proxy.reload()
    assert link() == first_link != []
    assert proxy.metric("requests_total") == proxy.metric("server_requests_total") == 2
    moved = sum(server != before[key] for key, server in proxy.locate(keys).items())
    logged = wait_for(lambda: re.search(r"moves ([\d.]+)% of the keys", proxy.log()))
    assert float(logged[1]) == pytest.approx(moved / 100, abs=1.5)


def test_listeners_and_pools_come_and_go(lab):
    server = lab.redis()
    proxy = lab.proxy({name: pool("redis", [server]) for name in ("p", "old")}, workers=2)
    pools, old_ports = proxy.config["pools"], [proxy.port_of("p"), proxy.port_of("old")]
    kept, dropped = (lab.keep(Wire(port)) for port in old_ports)
    assert kept.call("PING") == dropped.call("PING")
    pools["p"]["listen"] = f"{HOST}:{free_port()}"
    del pools["old"]
    pools["new"] = pool("memcached", [lab.memcached()])
    proxy.reload()
    assert kept.call("PING") == lab.keep(proxy.connect("p")).call("PING") == "PONG"
    assert lab.keep(proxy.connect("new")).store("k", "v") == b"STORED\r\n"
    wait_for_log(proxy, f"pool new (memcached) listens on {pools['new']['listen']}")
    assert dropped.is_closed()
    assert 'pool="old"' not in proxy.http("/metrics")
    for port in old_ports:
        with pytest.raises(ConnectionRefusedError):
            Wire(port)


def test_a_bad_file_changes_nothing(lab):
    proxy = lab.sharded("redis", 1, workers=2)
    pools, wire = proxy.config["pools"], lab.keep(proxy.connect())
    good, fresh = pools["p"], pool("redis", bundled={"count": 1})
    for fault, complaint in (
        ({"timeuot": 1}, "did you mean `timeout`"),
        ({"listen": proxy.servers[0].address}, "Address already in use"),
        ({"deny_commands": ["get", "nonsense"]}, "no command 'nonsense'"),
    ):
        proxy.config["pools"] = {"fresh": fresh, "p": good | fault}
        proxy.save()
        fail_to_reload(proxy)
        wait_for_log(proxy, complaint)
        assert proxy.metric("last_reload_successful") == 0
        assert wire.call("GET", "k") is None
        with pytest.raises(ConnectionRefusedError):
            proxy.connect("fresh")
    proxy.config |= {"pools": pools, "workers": 3}
    proxy.reload()
    assert proxy.metric("last_reload_successful") == 1
    wait_for_log(proxy, "workers or admin takes effect at the next start")


def test_a_burst_of_signals_ends_on_the_last_file(lab):
    proxy = lab.sharded("redis", 1, workers=2)
    for i in range(20):
        proxy.config["pools"]["p"]["servers"][0]["name"] = f"name{i}"
        proxy.save()
        proxy.signal(signal.SIGUSR1)
    wait_for(lambda: proxy.metric("server_info", server="name19"))
    proxy.signal(signal.SIGUSR1)  # The stop then arrives in the middle of a reload.


def test_readiness_fails_during_the_shutdown_delay_while_clients_are_served(lab):
    proxy = lab.proxy({"p": pool("redis", [lab.redis()])}, shutdown_delay="1m")
    proxy.signal(signal.SIGTERM)
    wait_for(lambda: proxy.metric("ready") == 0)
    with pytest.raises(urllib.error.HTTPError, match="503"):
        proxy.http("/readyz")
    assert proxy.http("/healthz") == "ok\n"
    assert lab.keep(proxy.connect()).call("SET", "k", "v") == "OK"
    proxy.kill()


def test_a_starting_proxy_is_not_ready_and_a_stop_ends_it(lab):
    folder = lab.folder()
    store = pool("redis", bundled={"count": 1, "persistence": "log", "dir": str(folder)})
    proxy = Proxy(lab.folder(), {"p": store})
    proxy.is_ready = lambda: proxy.http("/healthz")
    with open(folder / "servers.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # As if an earlier proxy's servers were still saving.
        lab.start(proxy)
        with pytest.raises(urllib.error.HTTPError, match="503"):
            proxy.http("/readyz")
        proxy.signal(signal.SIGTERM)
    assert proxy.popen.wait(30) == 0
