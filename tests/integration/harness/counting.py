"""Load that notices a write applied twice, a lost write, and a reply out of order."""

import threading
import time

from .wire import Error


class Counting(threading.Thread):
    """Pipelines INCR and GET on keys of its own, until it is stopped or a minute has passed."""

    def __init__(self, proxy, keys, may_lose_writes=False):
        super().__init__()
        self.wire = proxy.connect()
        self.keys = keys
        self.may_lose_writes = may_lose_writes
        self.errors = []
        self.faults = []
        self.rounds = 0
        self.succeeded_at = dict.fromkeys(keys, 0)
        self.stopping = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stopping = True
        self.join()
        self.wire.close()
        assert not self.faults

    def run(self):
        try:
            self.count()
        except Exception as fault:
            self.faults.append(fault)

    def count(self):
        values = dict.fromkeys(self.keys, 0)
        in_doubt = dict.fromkeys(self.keys, 0)  # Increments that failed, and so may have run.
        batch = [(name, key) for _ in range(2) for key in self.keys for name in ("INCR", "GET")]
        deadline = time.monotonic() + 60
        while not self.stopping and time.monotonic() < deadline:
            for (name, key), reply in zip(batch, self.wire.pipeline(batch), strict=True):
                step = int(name == "INCR")
                if isinstance(reply, Error):
                    self.errors.append(reply)
                    in_doubt[key] += step
                    continue
                value, expected = int(reply or 0), values[key] + step
                lowest = 0 if self.may_lose_writes else expected
                assert lowest <= value <= expected + in_doubt[key], (name, key, value, expected)
                in_doubt[key] -= max(value - expected, 0)
                values[key] = value
                if step:
                    self.succeeded_at[key] = time.monotonic()
            self.rounds += 1
