"""Child processes on loopback ports, pinned to cores and stopped when their block ends."""

import itertools
import os
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

HOST = "127.0.0.1"
PATIENCE_SECONDS = 20

CORES = sorted(os.sched_getaffinity(0))
# The driver runs on the last core, and the servers and the load inherit that.
LOAD_CORE = CORES[-1]

# Below the kernel's ephemeral range, where no outgoing connection can take a port from us.
_PORTS = range(12_000, 32_000)
_ports = itertools.islice(itertools.cycle(_PORTS), random.randrange(len(_PORTS)), None)

Command = Sequence[object]


class BenchError(Exception):
    """A measurement could not be taken."""


def free_port() -> int:
    for port in itertools.islice(_ports, len(_PORTS)):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port
    raise BenchError("no free port")


def connect(port: int) -> socket.socket:
    return socket.create_connection((HOST, port), PATIENCE_SECONDS)


def listens(port: int) -> bool:
    with suppress(ConnectionError), connect(port):
        return True
    return False


def ask(port: int, line: str) -> bytes:
    """Sends one inline command, and returns its short reply."""
    with connect(port) as connection:
        connection.sendall(f"{line}\r\n".encode())
        return connection.recv(65536)


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting for {what}")
        time.sleep(0.001)


@contextmanager
def serving(command: Command, port: int, cores: Sequence[int] = (LOAD_CORE,)) -> Iterator[int]:
    """Runs the command while the block lasts. Gives its pid once the port accepts connections."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(pinned, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(lambda: process.poll() is not None or listens(port), f"{command[0]}")
            if process.poll() is not None:
                log.seek(0)
                raise BenchError(f"{command[0]} did not start: {log.read()}")
            yield process.pid
        finally:
            process.kill()
