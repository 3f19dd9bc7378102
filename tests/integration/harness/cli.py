"""The command line, and twemproxy's files served by either ringmux or Debian's nutcracker."""

import json
import signal
import socket
import subprocess

import yaml

from .process import HOST, Process, free_port, wait_for
from .proxy import RINGMUX, Proxy
from .wire import Wire


def run(*args, program=RINGMUX, **options):
    words = [str(word) for word in (program, *args)]
    return subprocess.run(words, capture_output=True, text=True, timeout=60, **options)


def refusal(lab, pools, **settings):
    """What a proxy says when it cannot start."""
    outcome = run("-c", Proxy(lab.folder(), pools, **settings).config_path)
    assert outcome.returncode == 1, outcome.stderr
    return outcome.stderr


def fail_to_reload(proxy):
    """Signals the proxy, and waits until it has turned its file down."""
    before = proxy.metric("reload_failures_total")
    proxy.signal(signal.SIGUSR1)
    wait_for(lambda: proxy.metric("reload_failures_total") > before, timeout=20)


def wait_for_log(process, text):
    wait_for(lambda: text in process.log())


def twemproxy_pool(servers, **settings):
    return {"listen": f"{HOST}:{free_port()}", "servers": servers, **settings}


def port_of(pool):
    return int(pool["listen"].rpartition(":")[2])


class Twemproxy(Process):
    def __init__(self, folder, pools, *flags, program=RINGMUX):
        self.pools = pools
        self.stats_port = free_port()
        self.config_path = folder / "nutcracker.yml"
        # Through JSON, since shared lists would become anchors, which nutcracker cannot read.
        self.config_path.write_text(yaml.safe_dump(json.loads(json.dumps(pools))))
        stats = ["-a", HOST, "-s", self.stats_port, "-i", 50]
        super().__init__([program, "-c", self.config_path, *stats, *flags], folder / "log")

    def is_ready(self):
        return self.stats().keys() >= self.pools.keys()

    def stats(self):
        with socket.create_connection((HOST, self.stats_port), 20) as reader:
            return json.load(reader.makefile())

    def connect(self, name="p"):
        return Wire(port_of(self.pools[name]))

    def close(self):
        if self.command[0] == RINGMUX:
            return Proxy.close(self)
        return self.kill()
