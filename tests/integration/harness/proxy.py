"""The ringmux under test, which RINGMUX names."""

import itertools
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

import yaml

from .process import HOST, Process, free_port, wait_for
from .wire import Wire

ROOT = Path(__file__).parents[3]
RINGMUX = os.environ.get("RINGMUX", str(ROOT / "build/ringmux"))


def pool(protocol, servers=None, **settings):
    """A pool's config on a free port. Its servers are named s0, s1 and so on."""
    if servers is not None:
        settings["servers"] = [
            {"name": f"s{i}", "address": getattr(server, "address", server)}
            for i, server in enumerate(servers)
        ]
    return {"listen": f"{HOST}:{free_port()}", "protocol": protocol, **settings}


class Proxy(Process):
    """Change `config`, and call reload(). Methods that take a pool's name default to the first."""

    def __init__(self, folder, pools, wrapper=(), **settings):
        self.admin_port = free_port()
        self.config = {
            "admin": f"{HOST}:{self.admin_port}",
            "workers": 1,
            "pools": pools,
        } | settings
        self.config_path = folder / "ringmux.yml"
        self.save()
        super().__init__([*wrapper, RINGMUX, "-c", self.config_path], folder / "log")

    def save(self):
        draft = self.config_path.with_suffix(".new")
        draft.write_text(yaml.safe_dump(self.config, sort_keys=False))
        draft.replace(self.config_path)

    def is_ready(self):
        return self.http("/readyz")

    def pool_name(self, name=None):
        return name or next(iter(self.config["pools"]))

    def port_of(self, name=None):
        return int(self.config["pools"][self.pool_name(name)]["listen"].rpartition(":")[2])

    @property
    def port(self):
        return self.port_of()

    def connect(self, name=None):
        return Wire(self.port_of(name))

    def http(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{HOST}:{self.admin_port}{path}", timeout=10) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples of ringmux_<name> that have these labels."""
        samples = re.findall(rf"^ringmux_{name}(\{{.*\}})? (\S+)$", self.http("/metrics"), re.M)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for found, value in samples if all(w in found for w in wanted))

    def locate(self, keys, name=None):
        """Maps each key to the name of its server."""
        lines = subprocess.check_output(
            [RINGMUX, "locate", "-c", self.config_path, self.pool_name(name)],
            input="".join(f"{key}\n" for key in keys),
            text=True,
        )
        return dict(line.split("\t")[:2] for line in lines.splitlines())

    def keys_on(self, server, count=1, prefix="key", name=None):
        """Keys that belong to the server of that name."""
        placed = self.locate((f"{prefix}{i}" for i in range(200 + 20 * count)), name)
        return list(itertools.islice((key for key in placed if placed[key] == server), count))

    def key_on(self, server, prefix="key", name=None):
        return self.keys_on(server, 1, prefix, name)[0]

    def reload(self):
        before = self.metric("reloads_total")
        self.save()
        self.signal(signal.SIGUSR1)
        wait_for(lambda: self.metric("reloads_total") > before, timeout=20)

    def rss(self, field="VmRSS"):
        """In bytes. VmHWM is the peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024

    def close(self):
        """Fails the test if the proxy crashed, leaked or would not stop."""
        if self.popen is None:
            return
        if self.running:
            self.popen.terminate()
        try:
            assert self.popen.wait(30) in (0, -signal.SIGKILL), self.log()[-8000:]
        finally:
            self.kill()
