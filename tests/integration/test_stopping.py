"""SIGTERM stops accepting, answers what is in flight, and exits with 0 in bounded time."""

import signal
import socket

import pytest

from harness.dialects import DONE, RESP2, in_every_dialect
from harness.process import HOST, wait_for
from harness.proxy import pool
from harness.wire import Wire


def refuses_clients(proxy):
    with socket.socket() as trial:
        return trial.connect_ex((HOST, proxy.port)) != 0


@pytest.mark.workers
@in_every_dialect
def test_requests_in_flight_are_answered(lab, dialect):
    proxy = lab.sharded(dialect.protocol, count=1, workers=2)
    busy, idle = (lab.keep(dialect.connect(proxy)) for _ in range(2))
    assert dialect.ask(idle, dialect.set("key", b"v")) == DONE
    proxy.servers[0].freeze()
    busy.send(dialect.get("key") * 1000)
    wait_for(lambda: proxy.metric("server_queue_depth"))
    proxy.signal(signal.SIGTERM)
    assert idle.is_closed()
    assert refuses_clients(proxy)
    proxy.servers[0].thaw()
    assert [dialect.read(busy) for _ in range(1000)] == [b"v"] * 1000
    assert busy.is_closed()
    busy.close()
    assert proxy.popen.wait(10) == 0


def test_neither_a_server_nor_a_client_can_outlast_the_grace_time(lab):
    frozen, live = lab.redis(), lab.redis()
    proxy = lab.proxy({"p": pool("redis", [frozen, live], timeout=0)}, shutdown_timeout=300)
    waiter, deaf, mute = (lab.keep(proxy.connect()) for _ in range(3))
    large = proxy.key_on("s1")
    assert deaf.call("SET", large, b"v" * 500_000) == DONE
    frozen.freeze()
    waiter.send(RESP2.get(proxy.key_on("s0")))
    deaf.send(RESP2.get(large) * 100)
    mute.send(RESP2.set(large, b"v" * 500_000)[:-10])
    wait_for(lambda: proxy.metric("server_queue_depth", server="s0"))
    proxy.signal(signal.SIGTERM)
    assert proxy.popen.wait(5) == 0
    assert waiter.is_closed()


def test_a_client_that_never_pauses_gets_a_reply_to_each_write_that_ran(lab):
    proxy = lab.sharded("redis", count=1)
    wire = lab.keep(proxy.connect())
    count = wire.call("INCR", "n")
    proxy.signal(signal.SIGTERM)
    with pytest.raises(ConnectionError):
        for _ in range(1_000_000):
            count = wire.call("INCR", "n")
    wire.close()
    assert proxy.popen.wait(10) == 0
    assert int(proxy.servers[0].call("GET", "n")) == count


def test_admin_clients_that_never_read_or_never_finish_hold_up_nothing(lab):
    proxy = lab.sharded("redis", count=1)
    deaf = socket.socket()
    deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    deaf.connect((HOST, proxy.admin_port))
    lab.keep(Wire(deaf)).send(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
    lab.keep(Wire(proxy.admin_port)).send(b"GET /metr")
    assert lab.keep(proxy.connect()).call("SET", "key", 1) == DONE
    assert proxy.metric("requests_total") == 1
    proxy.signal(signal.SIGTERM)
    assert proxy.popen.wait(10) == 0
