"""Two proxies behind HAProxy, with the example's configuration."""

import csv
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness.cli import run
from harness.process import HOST, Process, free_port, wait_for
from harness.proxy import ROOT, pool
from harness.wire import Wire

pytestmark = pytest.mark.heavy

CHECKS = {
    "redis-check": "option redis-check",
    "tcp-check": r"""option tcp-check
        tcp-check send PING\r\n
        tcp-check expect string +PONG
        tcp-check send info\ replication\r\n
        tcp-check expect string role:master
        tcp-check send QUIT\r\n
        tcp-check expect string +OK""",
}


class Haproxy(Process):
    def __init__(self, folder, proxies):
        self.port, self.control = free_port(), folder / "s"
        example = (ROOT / "conf/examples/haproxy.cfg").read_text().partition("    server a")[0]
        example = example.replace(":22121", f":{self.port}").replace("inter 1s", "inter 100ms")
        lines = [f"global\nmaxconn 200\nstats socket {self.control}", example]
        lines += [f"server {i} {HOST}:{p.port} port {p.admin_port}" for i, p in enumerate(proxies)]
        for name, check in CHECKS.items():
            lines += [f"backend {name}", check]
            lines += [f"server 0 {HOST}:{proxies[0].port} send-proxy check inter 100ms"]
        (folder / "config").write_text("\n".join(lines) + "\n")
        super().__init__(["haproxy", "-db", "-f", folder / "config"], folder / "log")

    def is_ready(self):
        return all(row["check_status"].endswith("L7OK") for row in self.servers().values())

    def servers(self):
        with Wire(self.control) as wire:
            rows = csv.DictReader(wire.send("show stat -1 4 -1\n").file.read().decode().split("\n"))
        return {(row["# pxname"], row["svname"]): row for row in rows}

    def server(self, index):
        return self.servers()["sessions", str(index)]


@pytest.fixture
def balanced(lab):
    servers = [lab.redis() for _ in range(3)]
    proxies = [
        lab.proxy({"p": pool("redis", servers, proxy_protocol=True)}, shutdown_delay="1s")
        for _ in range(2)
    ]
    yield lab.start(Haproxy(lab.folder(), proxies)), proxies
    for proxy in proxies:
        proxy.signal(signal.SIGTERM)


def test_health_checks_pass_and_both_proxies_see_the_same_keys(lab, balanced):
    haproxy, proxies = balanced
    assert len(haproxy.servers()) == 2 + len(CHECKS)
    keys = [f"key{i}" for i in range(100)]
    writer = lab.keep(Wire(haproxy.port))
    writer.pipeline(("SET", key, key) for key in keys)
    reader = lab.keep(Wire(socket.create_connection((HOST, haproxy.port), 20, ("127.0.0.9", 0))))
    assert reader.call("MGET", *keys) == [key.encode() for key in keys]
    assert sorted(proxy.metric("requests_total", command="mget") for proxy in proxies) == [0, 1]
    assert [haproxy.server(i)["scur"] for i in range(2)] == ["1", "1"]
    assert b" addr=127.0.0.9:" in reader.call("CLIENT", "INFO")


def test_a_rolling_restart_leaves_no_accepted_request_unanswered(balanced):
    haproxy, proxies = balanced
    done, deadline = Event(), time.monotonic() + 60

    def count(key, per_connection):
        """An increment that ran without its reply arriving would show as a gap."""
        value = closed = 0
        while not done.is_set() and time.monotonic() < deadline:
            with Wire(haproxy.port) as wire:
                try:
                    for _ in range(per_connection):
                        assert wire.call("INCR", key) == value + 1
                        value += 1
                        if done.wait(0.001):
                            break
                except ConnectionError:
                    closed += 1
        return value, closed

    with ThreadPoolExecutor() as threads:
        brief = [threads.submit(count, f"brief{i}", 10) for i in range(2)]
        lasting = [threads.submit(count, f"lasting{i}", 60_000) for i in range(4)]
        try:
            for i, proxy in enumerate(proxies):
                wait_for(lambda p=proxy: p.metric("requests_total", command="incr") > 100)
                proxy.signal(signal.SIGTERM)
                assert proxy.popen.wait(30) == 0
                assert haproxy.server(i)["status"] == "DOWN"
                proxy.start()
                wait_for(lambda i=i: haproxy.server(i)["status"] == "UP")
        finally:
            done.set()
    assert [future.result()[1] for future in brief] == [0, 0]
    assert all(value > 0 and closed <= 2 for value, closed in (f.result() for f in lasting))


def test_the_example_configuration_is_valid():
    assert run("-c", "-f", ROOT / "conf/examples/haproxy.cfg", program="haproxy").returncode == 0
