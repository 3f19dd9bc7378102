"""Puts the proxy under pressure, and watches what that does to it and to a bystander."""

import selectors
import time
from pathlib import Path

from .dialects import DONE
from .process import SANITIZER

KIB, MIB = 1 << 10, 1 << 20


def at_most(what, measured, bound):
    """Sanitizers take their own time and memory, so no bound holds under them."""
    print(f"{what}: {measured:.1f}, of at most {bound}")
    assert SANITIZER or measured <= bound, what


def peak_mib(proxy):
    return proxy.rss("VmHWM") / MIB


def cpu_seconds(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


class Bystander:
    """A well-behaved client, which remembers its longest wait."""

    def __init__(self, lab, proxy, dialect, key, value=b"mine", pool=None):
        self.dialect, self.key, self.value = dialect, key, value
        self.wire = lab.keep(dialect.connect(proxy, pool))
        self.slowest_ms = 0
        self.check()

    def check(self):
        dialect = self.dialect
        for request, outcome in (
            (dialect.set(self.key, self.value), DONE),
            (dialect.get(self.key), self.value),
        ):
            began = time.monotonic()
            assert dialect.ask(self.wire, request) == outcome
            self.slowest_ms = max(self.slowest_ms, 1000 * (time.monotonic() - began))

    def check_for(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.check()
            time.sleep(0.01)


def offer(wires, request, times, seconds, meanwhile):
    """Each wire sends `request` so many times, or until the time is up. Returns the bytes sent."""
    sent = dict.fromkeys(wires, 0)
    deadline = time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        for wire in wires:
            wire.socket.setblocking(False)
            selector.register(wire.socket, selectors.EVENT_WRITE, wire)
        while time.monotonic() < deadline:
            for ready, _ in selector.select(0.01):
                wire = ready.data
                sent[wire] += wire.socket.send(memoryview(request)[sent[wire] % len(request) :])
                if sent[wire] == times * len(request):
                    selector.unregister(wire.socket)
            meanwhile()
    for wire in wires:
        wire.socket.settimeout(20)
    return sent
