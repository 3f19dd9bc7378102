"""With auto_eject_hosts, only a failed server's keys move, and no old value ever comes back."""

import time

import pytest

from harness.dialects import (
    BINARY,
    DONE,
    META,
    RESP2,
    TEXT,
    in_both_protocols,
    in_dialects,
    in_every_dialect,
)
from harness.process import wait_for
from harness.proxy import pool
from harness.relay import Relay

# With it, the journal holds 256 KiB: some 900 keys of 200 bytes.
SMALL_JOURNAL = {"buffer_memory": "1mb"}


class Ejecting:
    """A pool whose servers can be cut off and come back with their data."""

    def __init__(self, lab, dialect, count=3, **settings):
        self.dialect = dialect
        self.relays = [lab.start(Relay(getattr(lab, dialect.protocol)())) for _ in range(count)]
        settings = {"auto_eject_hosts": True, "server_retry_timeout": 50} | settings
        self.proxy = lab.proxy({"p": pool(dialect.protocol, self.relays, **settings)}, workers=2)
        self.wire = lab.keep(dialect.connect(self.proxy))

    def is_out(self, index=0):
        return self.proxy.metric("server_ejected", server=f"s{index}") == 1

    def eject(self, index=0):
        self.relays[index].close()
        wait_for(lambda: self.is_out(index))

    def rejoin(self, index=0):
        self.relays[index].start()
        wait_for(lambda: not self.is_out(index))

    def write(self, keys, value):
        requests = [self.dialect.set(key, value) for key in keys]
        assert self.dialect.pipeline(self.wire, requests) == [DONE] * len(keys)

    def delete(self, key):
        assert self.dialect.ask(self.wire, self.dialect.delete(key)) == DONE

    def read(self, keys):
        return self.dialect.pipeline(self.wire, [self.dialect.get(key) for key in keys])

    def overflow(self):
        """Returns keys of s0 that were overwritten while it was out."""
        placed = self.proxy.locate(f"{i:0>200}" for i in range(4000))
        keys = [key for key in placed if placed[key] == "s0"]
        self.write(keys, b"old")
        self.eject()
        self.write(keys, b"new")
        return keys


@pytest.mark.workers
@in_every_dialect
def test_an_overwritten_or_deleted_value_never_comes_back(lab, dialect):
    shards = Ejecting(lab, dialect)
    keys = overwritten, deleted, _ = shards.proxy.keys_on("s0", 3)
    shards.write(keys, b"1")
    shards.eject()
    shards.write([overwritten], b"2")
    shards.delete(deleted)
    assert shards.read(keys) == [b"2", None, None]
    shards.rejoin()
    assert shards.read(keys) == [None, None, b"1"]
    shards.write([overwritten], b"3")
    shards.eject()
    assert shards.read(keys) == [None, None, None]
    assert shards.proxy.metric("server_ejections_total") == 2


@pytest.mark.parametrize("distribution", ["ketama", "modula"])
def test_the_keys_of_healthy_servers_stay_where_they_are(lab, distribution):
    shards = Ejecting(lab, TEXT, count=5, distribution=distribution)
    placed = shards.proxy.locate(f"key{i}" for i in range(300))
    shards.write(placed, b"1")
    shards.eject(2)
    assert shards.read(placed) == [None if name == "s2" else b"1" for name in placed.values()]
    shards.write(placed, b"2")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_no_old_value_comes_back_when_a_stand_in_is_ejected_too(lab, order):
    shards = Ejecting(lab, RESP2)
    keys = shards.proxy.keys_on("s0", 30)
    for index, value in enumerate((b"on s0", b"on s1 or s2")):
        shards.write(keys, value)
        shards.eject(index)
    shards.write(keys, b"latest")
    for step in (shards.rejoin, shards.eject):
        for index in order:
            step(index)
            assert set(shards.read(keys)) <= {b"latest", None}
    assert shards.relays[1].server.call("DBSIZE") == 0


def test_every_kind_of_redis_write_is_recorded(lab):
    shards = Ejecting(lab, RESP2)
    keys = a, b, c, d, e = shards.proxy.keys_on("s0", 5)
    shards.write(keys, b"old")
    assert shards.wire.pipeline([("SELECT", 3), ("SET", a, "old"), ("SELECT", 0)]) == [DONE] * 3
    shards.eject()
    shards.wire.pipeline(
        [
            ("MSET", a, "new", shards.proxy.key_on("s1"), "new"),
            ("MULTI",),
            ("SET", b, "new"),
            ("EXEC",),
            ("EVAL", "return redis.call('SET', KEYS[1], 'new')", 1, c),
            ("PEXPIRE", d, 1),
            ("GETDEL", e),
            ("SELECT", 3),
            ("SET", a, "new"),
        ]
    )
    shards.rejoin()
    assert b"db" not in shards.relays[0].server.call("INFO", "keyspace")


def test_a_transaction_begun_before_the_ejection_is_recorded(lab):
    shards = Ejecting(lab, RESP2)
    key = shards.proxy.key_on("s0")
    shards.write([key], b"old")
    assert shards.wire.pipeline([("MULTI",), ("SET", key, "new")]) == [DONE, "QUEUED"]
    shards.eject()
    assert shards.wire.call("EXEC") == [DONE]
    shards.rejoin()
    assert shards.read([key]) == [None]


def test_a_binary_key_with_control_bytes_is_cleaned(lab):
    shards = Ejecting(lab, BINARY)
    keys = [b"a b\r\n\0%d" % i for i in range(30)]
    shards.write(keys, b"old")
    shards.eject()
    shards.write(keys, b"new")
    shards.rejoin()
    assert set(shards.read(keys)) == {b"new", None}


@in_both_protocols
def test_a_frozen_server_is_ejected(lab, dialect):
    shards = Ejecting(lab, dialect, timeout=400)
    key = shards.proxy.key_on("s0")
    shards.relays[0].server.freeze()
    assert "Connection timed out" in dialect.ask(shards.wire, dialect.set(key, b"in doubt"))
    wait_for(shards.is_out)
    shards.write([key], b"new")
    shards.relays[0].server.thaw()
    wait_for(lambda: not shards.is_out())
    assert shards.read([key]) == [None]


def test_a_server_is_ejected_only_after_server_failure_limit(lab):
    shards = Ejecting(lab, TEXT, server_failure_limit=5)
    began = time.monotonic()
    shards.eject()
    assert time.monotonic() - began > 0.6  # It is probed every 200 ms.


def test_a_server_stays_out_for_server_retry_timeout(lab):
    shards = Ejecting(lab, TEXT, server_retry_timeout=1000)
    began = time.monotonic()
    shards.eject()
    shards.rejoin()
    assert time.monotonic() - began > 1


def test_a_server_that_is_still_dead_is_not_put_back(lab):
    shards = Ejecting(lab, TEXT)
    keys = shards.proxy.keys_on("s0", 5)
    shards.eject()
    deadline = time.monotonic() + 0.6
    while time.monotonic() < deadline:
        shards.write(keys, b"v")
    assert shards.proxy.metric("server_ejections_total") == 1


@pytest.mark.workers
@in_dialects(TEXT, META, BINARY)
def test_after_an_overflow_memcached_is_flushed_and_its_stand_ins_are_swept(lab, dialect):
    shards = Ejecting(lab, dialect, **SMALL_JOURNAL)
    others = shards.proxy.keys_on("s1", 50)
    shards.write(others, b"kept")
    keys = shards.overflow()
    shards.rejoin()
    assert set(shards.read(keys)) == {None}
    shards.write(keys, b"newest")
    wait_for(lambda: "are gone from its stand-ins" in shards.proxy.log(), timeout=30)
    shards.eject()
    assert set(shards.read(keys)) == {None}
    assert set(shards.read(others)) == {b"kept"}


@pytest.mark.parametrize(
    "remedy", [("FLUSHALL",), ("SET", "ringmux:readmit", 1)], ids=lambda r: r[0]
)
def test_after_an_overflow_redis_waits_until_it_is_empty_or_readmitted(lab, remedy):
    shards = Ejecting(lab, RESP2, **SMALL_JOURNAL)
    keys = shards.overflow()
    relay = shards.relays[0].start()
    wait_for(lambda: shards.proxy.metric("server_awaits_operator", server="s0") == 1)
    wait_for(lambda: "SET ringmux:readmit 1" in shards.proxy.log())
    assert set(shards.read(keys)) == {b"new"}
    assert relay.server.call("DBSIZE") == len(keys)

    relay.server.call(*remedy)
    wait_for(lambda: not shards.is_out())
    assert shards.proxy.metric("server_awaits_operator") == 0
    assert set(shards.read(keys)) == ({None} if remedy == ("FLUSHALL",) else {None, b"old"})

    # Its stand-ins still hold the writes that were not recorded.
    wait_for(lambda: "will not be ejected again" in shards.proxy.log())
    relay.close()
    wait_for(lambda: "Connection refused" in str(shards.read(keys[-1:])))
    time.sleep(0.5)
    assert not shards.is_out()


def test_a_memcached_flush_that_an_ejected_server_missed_still_counts(lab):
    shards = Ejecting(lab, TEXT)
    key = shards.proxy.key_on("s0")
    shards.write([key], b"old")
    shards.eject()
    assert shards.wire.ask("flush_all") == b"OK\r\n"
    shards.rejoin()
    assert shards.read([key]) == [None]


def test_a_redis_flush_fails_while_a_server_is_out(lab):
    shards = Ejecting(lab, RESP2)
    shards.eject()
    assert shards.wire.call("FLUSHALL").startswith("ERR server s0")


def test_a_reload_keeps_the_record_of_an_ejected_server(lab):
    shards = Ejecting(lab, RESP2)
    key = shards.proxy.key_on("s0")
    shards.write([key], b"old")
    shards.eject()
    shards.write([key], b"new")
    shards.proxy.config["pools"]["p"]["timeout"] = 4000
    shards.proxy.reload()
    shards.rejoin()
    assert shards.read([key]) == [None]
