"""Servers are killed, frozen and restarted at random under clients that check every reply.

CHAOS_SECONDS is the length of each run, and CHAOS_SEED decides the requests and the faults.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.dialects import DIALECTS, DONE
from harness.process import wait_for
from harness.proxy import pool
from harness.wire import Error

SECONDS = float(os.environ.get("CHAOS_SECONDS", "3"))
SEED = os.environ.get("CHAOS_SEED", "1")
CLIENTS_PER_DIALECT = 4
KEYS_PER_CLIENT = 12


class Key:
    """What a read of one key may give."""

    def __init__(self, name, server, moves):
        self.name, self.server, self.moves = name, server, moves
        self.value = None
        self.in_doubt = set()  # Writes that failed may take effect all the same, even late.
        self.life = None  # Of its server, when `value` was written.

    def note_write(self, value, outcome, life):
        if isinstance(outcome, Error):
            self.in_doubt.add(hash(value))
        else:
            assert outcome == DONE, (self.name, outcome[:80])
            self.value, self.life = value, life

    def check_read(self, outcome):
        if isinstance(outcome, Error) or outcome == self.value or hash(outcome) in self.in_doubt:
            return
        assert outcome is None, f"{outcome[:80]} for {self.name}, not {str(self.value)[:80]}"
        assert self.moves or self.life != self.server.life, f"{self.name} was lost"


class Client:
    """It alone writes its keys, and no two of its values are alike."""

    def __init__(self, dialect, wire, keys, seed):
        self.dialect, self.wire, self.keys = dialect, wire, keys
        self.random = random.Random(seed)
        self.tally = Counter()

    def run(self, stop):
        while not stop.is_set():
            self.run_pipeline()

    def run_pipeline(self):
        steps = [self.plan() for _ in range(self.random.choice((1, 10, 60)))]
        self.wire.send(b"".join(request for request, _ in steps))
        outcomes = [outcome for _, check in steps for outcome in check()]
        for outcome in outcomes:
            assert not isinstance(outcome, Error) or "server s" in outcome, outcome
            self.tally[type(outcome)] += 1
        return outcomes

    def plan(self):
        """A request, and the function that reads and checks its outcomes."""
        dialect, key, dice = self.dialect, self.random.choice(self.keys), self.random.random()
        if dice < 0.45:
            return dialect.get(key.name), lambda: self.check([key], [dialect.read(self.wire)])
        if dice < 0.6:
            keys = self.random.sample(self.keys, 4)
            names = [key.name for key in keys]
            return dialect.get_many(names), lambda: self.check(
                keys, dialect.read_many(self.wire, names)
            )
        value, life = None if dice < 0.68 else self.make_value(key), key.server.life

        def check_write():
            key.note_write(value, outcome := dialect.read(self.wire), life)
            return [outcome]

        return dialect.set(key.name, value) if value else dialect.delete(key.name), check_write

    def make_value(self, key):
        self.tally["values"] += 1
        repeats = self.random.choices((1, 50, 5000), weights=(90, 9, 1))[0]
        return f"{key.name}={self.tally['values']}\r\n".encode() * repeats

    def check(self, keys, outcomes):
        for key, outcome in zip(keys, outcomes, strict=True):
            key.check_read(outcome)
        return outcomes


def heal(server):
    server.thaw() if server.running else server.start()


def wreak_havoc(servers, is_over):
    dice = random.Random(SEED)
    harmed = []
    while not is_over():
        if len(harmed) > dice.randrange(1, 4):
            heal(harmed.pop(dice.randrange(len(harmed))))
        else:
            harmed.append(server := dice.choice([s for s in servers if s not in harmed]))
            if dice.random() < 0.5:
                server.freeze()
            else:
                server.life += 1
                server.kill()
                server.life += 1
        time.sleep(dice.uniform(0.02, 0.3))
    for server in harmed:
        heal(server)


@pytest.mark.workers
@pytest.mark.timeout(SECONDS + 120)
@pytest.mark.parametrize("eject", [False, True], ids=["fixed", "ejecting"])
def test_no_reply_is_wrong_lost_or_out_of_order(lab, eject):
    servers = {name: [getattr(lab, name)() for _ in range(3)] for name in ("redis", "memcached")}
    settings = {"timeout": 200, "on_failure": "error", "server_connections": 2}
    if eject:
        settings |= {"auto_eject_hosts": True, "server_retry_timeout": 50}
    proxy = lab.proxy({name: pool(name, servers[name], **settings) for name in servers}, workers=3)
    everyone = servers["redis"] + servers["memcached"]
    for server in everyone:
        server.life = 0

    dialects = DIALECTS * CLIENTS_PER_DIALECT
    names = [f"key{i}" for i in range(len(dialects) * KEYS_PER_CLIENT)]
    shards = proxy.locate(names)  # The pools' servers have the same names, and so the same keys.
    clients = []
    for number, dialect in enumerate(dialects):
        name = dialect.protocol
        own = names[number :: len(dialects)]
        keys = [Key(key, servers[name][int(shards[key][1:])], eject) for key in own]
        wire = lab.keep(dialect.connect(proxy, name))
        clients.append(Client(dialect, wire, keys, f"{SEED}/{number}"))

    stop, deadline = threading.Event(), time.monotonic() + SECONDS
    with ThreadPoolExecutor(len(clients)) as threads:
        runs = [threads.submit(client.run, stop) for client in clients]
        try:
            wreak_havoc(
                everyone, lambda: time.monotonic() > deadline or any(r.done() for r in runs)
            )
        finally:
            stop.set()
        for run in runs:
            run.result()

    wait_for(lambda: proxy.metric("server_up") == 6 and proxy.metric("server_ejected") == 0, 30)
    for client in clients:
        wait_for(lambda client=client: Error not in map(type, client.run_pipeline()))
    wait_for(lambda: proxy.metric("server_queue_depth") + proxy.metric("buffered_bytes") == 0)
    tally = sum((client.tally for client in clients), Counter())
    ejections = proxy.metric("server_ejections_total")
    print(f"{tally[bytes]} hits, {tally[str]} writes, {tally[Error]} errors, {ejections} ejections")
    assert tally[bytes] > 0
    assert tally[Error] > 0 or ejections > 0
