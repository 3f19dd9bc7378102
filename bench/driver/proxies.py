"""The contenders: what each can do, and its best configuration for a case."""

import json
import os
import signal
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from . import servers
from .cases import Case
from .processes import HOST, Command, connect, free_port, listens, wait_until


@dataclass(frozen=True)
class Site:
    """Where one run of one proxy takes place."""

    case: Case
    folder: Path
    server_ports: list[int]
    port: int = field(default_factory=free_port)
    stats_port: int = field(default_factory=free_port)

    @property
    def servers(self) -> list[str]:
        return [f"{HOST}:{port}" for port in self.server_ports]

    @property
    def buffer_size(self) -> int:
        """For peers that chain fixed buffers: large ones save system calls on large messages."""
        load = self.case.load
        return 65_536 if load.size * load.width > 16_384 else 16_384

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    def certificate_and_key(self) -> tuple[Path, Path]:
        certificate, key = self.folder / "certificate.pem", self.folder / "key.pem"
        request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
        files = ["-out", str(certificate), "-keyout", str(key)]
        subprocess.run([*request.split(), *files], check=True, capture_output=True)
        return certificate, key


class Proxy(ABC):
    name: str
    features: frozenset[str]
    stats_request = b""

    def supports(self, case: Case) -> bool:
        return case.features <= self.features

    @abstractmethod
    def command(self, site: Site) -> Command:
        """Writes the config, and returns the command that serves it on the site's port."""

    def scrape(self, site: Site) -> None:
        with connect(site.stats_port) as connection, connection.makefile("rb") as reply:
            connection.sendall(self.stats_request)
            reply.read()


@dataclass
class Ringmux(Proxy):
    program: Path
    name = "ringmux"
    stats_request = b"GET /metrics HTTP/1.0\r\n\r\n"

    def supports(self, case: Case) -> bool:
        return True

    def command(self, site: Site) -> Command:
        return [self.program, "-c", self._write(site, {"bench": self._pool(site)})]

    def reload(self, site: Site, pid: int) -> None:
        """Adds a second pool as large as the first. Its port shows when the reload is done."""
        port = free_port()
        marker = {"listen": f"{HOST}:{port}", "protocol": "memcached", "servers": site.servers}
        self._write(site, {"bench": self._pool(site), "marker": marker})
        os.kill(pid, signal.SIGUSR1)
        wait_until(lambda: listens(port), "the reload")

    @staticmethod
    def _pool(site: Site) -> dict[str, object]:
        case = site.case
        # Names keep the placement the same from run to run, whatever the ports are.
        named = [f"{address}:1 s{number}" for number, address in enumerate(site.servers)]
        pool = {
            "listen": f"{HOST}:{site.port}",
            "protocol": "redis" if case.redis else "memcached",
            "backlog": 4096,
            **({"cluster": site.servers} if case.cluster else {"servers": named}),
            **case.pool,
        }
        if case.load.tls:
            certificate, key = site.certificate_and_key()
            pool["tls"] = {"certificate": str(certificate), "key": str(key)}
        return pool

    @staticmethod
    def _write(site: Site, pools: dict[str, object]) -> Path:
        admin = f"{HOST}:{site.stats_port}"
        config = {"admin": admin, "workers": site.case.workers, "pools": pools}
        return site.write("ringmux.yml", json.dumps(config, indent=1))


class Twemproxy(Proxy):
    name = "twemproxy"
    features = frozenset(
        {"resp2", "text", "get", "mset", "del", "lrange", "script", "hash", "start", "scrape"}
    )

    def command(self, site: Site) -> Command:
        lines = [
            "bench:",
            f"  listen: {HOST}:{site.port}",
            f"  redis: {str(site.case.redis).lower()}",
            "  hash: fnv1a_64",
            "  distribution: ketama",
            "  backlog: 4096",
            "  servers:",
            *(f"    - {address}:1 s{number}" for number, address in enumerate(site.servers)),
        ]
        return [
            *("nutcracker", "--conf-file", site.write("twemproxy.yml", "\n".join(lines))),
            *("--stats-addr", HOST, "--stats-port", site.stats_port),
            *("--output", site.folder / "twemproxy.log", "--pid-file", site.folder / "pid"),
            *("--mbuf-size", site.buffer_size),
        ]


@dataclass
class Predixy(Proxy):
    program: Path
    name = "predixy"
    features = frozenset(
        {"resp2", "get", "mset", "del", "lrange", "script", "blpop", "scan", "cluster", "workers"}
    )

    def command(self, site: Site) -> Command:
        lines = [
            f"Bind {HOST}:{site.port}",
            f"WorkerThreads {site.case.workers}",
            f"BufSize {site.buffer_size}",
        ]
        if site.case.cluster:
            lines += ["ClusterServerPool {", "Servers {", *(f"+ {s}" for s in site.servers), "}"]
        else:
            lines += ["StandaloneServerPool {", "RefreshMethod fixed"]
            lines += ["Hash crc16", "Distribution modula"]
            for number, address in enumerate(site.servers):
                lines += [f"Group s{number} {{", f"+ {address}", "}"]
        return [self.program, site.write("predixy.conf", "\n".join([*lines, "}", ""]))]


@dataclass
class MemcachedProxy(Proxy):
    """memcached's built-in proxy. By default each worker talks to the servers itself."""

    program: Path
    routelib: str
    name = "memcached-proxy"
    features = frozenset({"text", "meta", "get", "copies", "workers", "start"})

    def command(self, site: Site) -> Command:
        def pool(addresses: list[str]) -> str:
            return "{ backends = { " + ", ".join(map(json.dumps, addresses)) + " } }"

        direct = 'route_direct{ child = "a" }'
        if "copies" in site.case.pool:
            pools = f"a = {pool(site.servers[::2])}, b = {pool(site.servers[1::2])}"
            routes = 'cmap = { set = route_allsync{ children = { "a", "b" } } }, '
        else:
            pools, routes = f"a = {pool(site.servers)}", ""
        config = site.write(
            "routes.lua", f"pools{{ {pools} }} routes{{ {routes}default = {direct} }}"
        )
        return [
            *servers.memcached_command([site.port], self.program, site.case.workers),
            # The default of 20 would cut a deep pipeline into small batches.
            *("--max-reqs-per-event", 1000),
            *("--extended", f"proxy_config={self.routelib},proxy_arg={config}"),
        ]


class Direct(Proxy):
    """One plain server in the proxy's place: the yardstick where no peer has a feature."""

    name = "direct"

    def supports(self, case: Case) -> bool:
        return case.action is None

    def command(self, site: Site) -> Command:
        if not site.case.redis:
            return servers.memcached_command([site.port])
        if not site.case.load.tls:
            return servers.redis_command(site.port, site.folder)
        certificate, key = site.certificate_and_key()
        return [
            *servers.redis_command(0, site.folder),
            *("--tls-port", site.port, "--tls-auth-clients", "no"),
            *("--tls-cert-file", certificate, "--tls-key-file", key),
        ]
