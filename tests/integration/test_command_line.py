"""Flags, exit codes, the daemon, signals and the files that ship."""

import contextlib
import os
import re
import select
import signal
import socket
import time

import pytest
import yaml

from harness.certificates import Authority
from harness.cli import Twemproxy, port_of, run, twemproxy_pool, wait_for_log
from harness.process import HOST, SANITIZER, free_port, wait_for
from harness.proxy import RINGMUX, ROOT, Proxy
from harness.wire import Wire


def one_pool(lab):
    return {"p": twemproxy_pool([f"{lab.redis().address}:1"], redis=True)}


def test_flags_exit_as_twemproxys_do(lab):
    good = Twemproxy(lab.folder(), one_pool(lab)).config_path
    bad = good.with_name("bad.yml")
    bad.write_text("p:\n  lisen: 1\n")
    tuning = ["-i", 100, "-m", 512, "-v", 6, "-s", 1, "-a", HOST, "-d"]
    long_tuning = ["--stats-interval=100", "--mbuf-size=512", "--verbose=6", "--stats-port=1"]
    for flags in (
        *(["-h"], ["--help"], ["-V"], ["--version"], ["-D"], ["--describe-stats"]),
        *(["-t", "-c", good, *tuning], ["--test-conf", f"--conf-file={good}", *long_tuning]),
        *(["-tc", good], ["-t", "-c", bad], ["-t", "-c", good.with_name("absent")], ["-Z"]),
        *(["-t", "-c", good, *flag] for flag in (["-m", 1], ["-s", 70000], ["-v", "x"], ["-o"])),
    ):
        assert run(*flags).returncode == run(*flags, program="nutcracker").returncode, flags


def test_describe_stats_lists_twemproxys_fields():
    def fields(outcome):
        return re.findall(r'^  (\w+) +"', outcome.stdout + outcome.stderr, re.M)

    assert fields(run("-D")) == fields(run("-D", program="nutcracker")) != []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("    timeuot: 1\n", ":5: p.timeuot: unknown key; did you mean `timeout`?"),
        ("    listen: ./again\n", ":5:"),
        ("    deny_commands: [flushal]\n", "there is no command 'flushal'"),
        ("    tls: {certificate: c.yml, key: c.yml}\n", "c.yml: no start line"),
        ("admin: 127.0.0.1:0\n", "expected a port, from 1 to 65535"),
        ('admin: "[::1]:9180"\n', "needs an IPv4 address"),
    ],
)
def test_checking_a_file_says_what_is_wrong(tmp_path, text, complaint):
    path = tmp_path / "c.yml"
    path.write_text(f"pools:\n  p:\n    listen: ./s\n    servers: [./t]\n{text}")
    outcome = run("-t", "-c", path)
    assert outcome.returncode == 1
    assert complaint in outcome.stderr


def test_every_shipped_config_loads(lab):
    folder = lab.folder()
    (secrets := folder / "secrets").mkdir()
    authority = Authority(lab.folder())
    files = authority.issue("proxy")
    (secrets / "ca.crt").symlink_to(authority.ca)
    (secrets / "proxy.crt").symlink_to(files["certificate"])
    (secrets / "proxy.key").symlink_to(files["key"])
    for name in ("app", "reports", "server"):
        (secrets / f"{name}.password").write_text("sesame\n")
    for path in (*ROOT.glob("*/ringmux.yml"), *ROOT.glob("conf/examples/*.yml")):
        (folder / "copy.yml").write_text(path.read_text())
        outcome = run("-t", "-c", folder / "copy.yml")
        assert outcome.returncode == 0, (path, outcome.stderr)


def test_the_default_config_serves_both_protocols(lab):
    pools = yaml.safe_load((ROOT / "conf/ringmux.yml").read_text())["pools"]
    for pool in pools.values():
        pool["listen"] = f"{HOST}:{free_port()}"
    proxy = lab.proxy(pools)
    assert lab.keep(proxy.connect("redis")).call("SET", "k", "v") == "OK"
    assert lab.keep(proxy.connect("memcached")).store("k", "v") == b"STORED\r\n"
    wait_for_log(proxy, f"admin port listens on http://{HOST}:{proxy.admin_port}/")


def test_a_daemon_is_serving_when_the_command_returns(lab):
    folder, pools = lab.folder(), one_pool(lab)
    command = Twemproxy(folder, pools).command[1:]
    assert run(*command, "-d", "-p", "pid", "-o", "out", cwd=folder).returncode == 0
    daemon = os.pidfd_open(pid := int((folder / "pid").read_text()))
    try:
        with Wire(port_of(pools["p"])) as wire:
            assert wire.call("SET", "k", "v") == "OK"
        second = run(*command, "-d", "-p", "pid", cwd=folder)
        assert second.returncode == 1
        assert "Address already in use" in second.stderr
        assert int((folder / "pid").read_text()) == os.getsid(pid) == pid
        signal.pidfd_send_signal(daemon, signal.SIGTERM)
        assert select.select([daemon], [], [], 30)[0]
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(daemon, signal.SIGKILL)
        os.close(daemon)
    assert not (folder / "pid").exists()
    assert "is ready" in (folder / "out").read_text()


def test_hup_reopens_the_log_and_does_not_reload(lab):
    folder = lab.folder()
    log = folder / "out"
    proxy = lab.start(Twemproxy(folder, one_pool(lab), "-o", log))
    wait_for(lambda: "is ready" in log.read_text())
    log.rename(folder / "out.1")
    proxy.signal(signal.SIGUSR2)
    proxy.signal(signal.SIGHUP)
    wait_for(log.exists)
    proxy.signal(signal.SIGTTIN)
    wait_for(lambda: "verbosity is now 6" in log.read_text())
    proxy.signal(signal.SIGTTOU)
    wait_for(lambda: "verbosity is now 5" in log.read_text())
    assert "reload" not in log.read_text() + (folder / "out.1").read_text()


@pytest.mark.workers
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_answers_what_is_in_flight_and_exits_0(lab, number):
    proxy = lab.sharded("redis", 1, workers=2, timeout=0)
    wire = lab.keep(proxy.connect())
    wire.call("SET", "k", "v")
    proxy.servers[0].freeze()
    wire.send("GET k\r\n")
    wait_for(lambda: proxy.metric("server_queue_depth") == 1)
    proxy.signal(number)
    wait_for(lambda: proxy.metric("ready") == 0)
    proxy.servers[0].thaw()
    assert wire.reply() == b"v"
    assert wire.is_closed()
    assert proxy.popen.wait(30) == 0


def test_shutdown_timeout_ends_the_wait_for_a_frozen_server(lab):
    server = lab.redis()
    pool = twemproxy_pool([server.address], redis=True, timeout=0)
    proxy = lab.proxy({"p": pool}, shutdown_timeout=100)
    server.freeze()
    lab.keep(proxy.connect()).send("GET k\r\n")
    wait_for(lambda: proxy.metric("server_queue_depth") == 1)
    proxy.signal(signal.SIGTERM)
    assert proxy.popen.wait(8) == 0


def test_a_stalled_admin_client_does_not_hold_up_the_exit(lab):
    proxy = lab.proxy(one_pool(lab))
    lab.keep(socket.create_connection((HOST, proxy.admin_port))).sendall(b"GET /met")
    assert proxy.http("/healthz")
    began = time.monotonic()
    proxy.signal(signal.SIGTERM)
    assert proxy.popen.wait(30) == 0
    assert SANITIZER or time.monotonic() - began < 1.8  # The client has 2 s to finish.


def test_flags_override_the_files_admin_and_workers(lab):
    proxy = Proxy(lab.folder(), one_pool(lab))
    proxy.admin_port = free_port()
    proxy.command += ["--admin", f"{HOST}:{proxy.admin_port}", "--workers", "3"]
    assert lab.start(proxy).metric("workers") == 3


def test_under_twemproxys_name_the_default_file_is_twemproxys(tmp_path):
    (tmp_path / "nutcracker").symlink_to(RINGMUX)
    assert "/etc/nutcracker/nutcracker.yml" in run("-h", program=tmp_path / "nutcracker").stdout
    assert "/etc/ringmux/ringmux.yml" in run("-h").stdout
