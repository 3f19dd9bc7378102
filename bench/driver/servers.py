"""The real Redis and memcached servers behind the proxies."""

import getpass
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .cases import Case
from .processes import HOST, Command, ask, free_port, serving, wait_until


def redis_command(port: int, folder: Path) -> Command:
    return [
        *("redis-server", "--bind", HOST, "--port", port, "--dir", folder, "--save", ""),
        *("--maxclients", 12_000, "--tcp-backlog", 4096),
    ]


def memcached_command(ports: list[int], program: object = "memcached", threads: int = 1) -> Command:
    return [
        *(program, "--listen", ",".join(f"{HOST}:{port}" for port in ports), "--udp-port", 0),
        *("--user", getpass.getuser(), "--threads", threads),
        *("--conn-limit", 12_000, "--memory-limit", 1024),
    ]


@contextmanager
def running(case: Case, folder: Path) -> Iterator[list[int]]:
    """Runs the case's servers, and gives their ports."""
    ports: list[int] = []
    with ExitStack() as stack:
        for _ in range(case.servers):
            own = [free_port() for _ in range(case.ports)]
            command = redis_command(own[0], folder) if case.redis else memcached_command(own)
            if case.cluster:
                command = [*command, "--cluster-enabled", "yes", "--cluster-port", free_port()]
                command = [*command, "--cluster-config-file", f"nodes-{own[0]}.conf"]
            stack.enter_context(serving(command, own[-1]))
            ports += own
        if case.cluster:
            _form_cluster(ports)
        yield ports


def empty(case: Case, ports: list[int]) -> None:
    """Proxies place keys differently, so none may see what another has stored."""
    for port in ports[:: case.ports]:
        ask(port, "FLUSHALL" if case.redis else "flush_all")


def _form_cluster(ports: list[int]) -> None:
    nodes = [f"{HOST}:{port}" for port in ports]
    create = ["redis-cli", "--cluster", "create", *nodes, "--cluster-yes"]
    subprocess.run(create, check=True, capture_output=True, timeout=60)
    wait_until(lambda: all(b"state:ok" in ask(p, "CLUSTER INFO") for p in ports), "the cluster")
