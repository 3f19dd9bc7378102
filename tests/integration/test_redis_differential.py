"""Three shards behind the proxy give the same bytes as one real server."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.redis_streams import Stream
from harness.wire import command


def exchange(target, data, protocol=2, cuts=None):
    """All that comes back for `data`, which must make the other side close."""
    with target.connect() as wire, ThreadPoolExecutor(1) as reader:
        wire.call("HELLO", protocol)
        answer = reader.submit(wire.file.read)
        at = 0
        while at < len(data):
            size = cuts.choice([1, 2, 7, 30, 300, 5000]) if cuts else len(data)
            wire.send(data[at : at + size])
            at += size
        return answer.result()


def assert_same(ours, theirs):
    pairs = enumerate(zip(ours, theirs, strict=False))
    at = next((i for i, (a, b) in pairs if a != b), min(len(ours), len(theirs)))
    around = slice(max(0, at - 150), at + 150)
    assert ours[around] == theirs[around]


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("transactions", ["reject", "split"])
def test_random_streams_cut_at_random_points_give_one_servers_bytes(lab, protocol, transactions):
    proxy = lab.sharded("redis", cross_shard_transactions=transactions)
    single = lab.redis()
    for seed in range(3):
        stream = Stream(f"{protocol} {transactions} {seed}", transactions == "split")
        data = b"".join(stream.requests(2000)) + command("QUIT")
        ours = exchange(proxy, data, protocol, random.Random(seed))
        assert_same(ours, exchange(single, data, protocol))
        assert ours.endswith(b"+OK\r\n")
    assert all(server.call("DBSIZE") > 0 for server in proxy.servers)


TOLERATED = [
    b"PING\n\r\n\n   \r\nping  a\r\n",
    b"*0\r\n*-1\r\nPING\r\n",
    b'SET k "a b\\n\\x41\\q\\xZZ"\r\nGET k\r\nECHO \'it\\\'s \\n\'\r\nECHO a"b c"\r\nECHO ""\r\n',
    b"\tECHO\ta\r\n",
    b"nosuch\r\n" + command("no\r\nsuch\t", "a\x01\nb", "c" * 200, "d") + command(""),
    command("x" * 300) + command("get\0", "k") + command("config|get", "a") + command("CONFIG", ""),
    b"GET\r\nGET a b\r\nMSET a\r\nMSET a b c\r\nOBJECT\r\nCLIENT SETNAME\r\nEXEC now\r\n",
    b"MULTI\r\nEXEC now\r\nEXEC\r\n",
    b"SELECT 16\r\nSELECT -1\r\nSELECT a\r\nSELECT 01\r\n",
    b"HELLO x\r\nHELLO 1\r\nHELLO 3 x\r\nHELLO 3 AUTH a\r\nHELLO 3 SETNAME 'a b'\r\nGET none\r\n",
    # Redis 8 omits a failed login's reply if others wait to be sent, so that one comes first.
    b"AUTH a b\r\nAUTH a\r\nAUTH default b\r\nAUTH a b c\r\nACL WHOAMI\r\nROLE\r\n",
    b"CLIENT REPLY OFF\r\nINCR n\r\nMGET a b c\r\nnosuch\r\nCLIENT REPLY ON\r\nGET n\r\n",
    b"CLIENT LIST x\r\nCLIENT LIST TYPE x\r\nCLIENT LIST ID x\r\n",
    b"SUBSCRIBE a\r\nPING\r\nRESET\r\nPING\r\nMULTI\r\nRESET\r\nEXEC\r\n",
    b"CLUSTER INFO\r\nCLUSTER SLOTS\r\nASKING\r\nSENTINEL MASTERS\r\n",
]
FATAL = [
    b"*x\r\n",
    b"*01\r\n",
    b"*+1\r\n",
    b"*2147483648\r\n",
    b"*1\r\nPING\r\n",
    b"*1\r\n$-1\r\n",
    b"*1\r\n$\r\n",
    b"*1\r\n$04\r\n",
    b"*1\r\n$536870913\r\n",
    b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$18446744073709551619\r\n",
    b'ECHO "open\r\n',
    b"a" * (65536 + 1),
]


def test_odd_requests_get_the_servers_answer_and_the_connection_stays_open(lab):
    proxy, single = lab.sharded("redis"), lab.redis()
    for data in TOLERATED:
        data += b"QUIT\r\n"
        assert exchange(proxy, data, cuts=random.Random(1)) == exchange(single, data), data


def test_a_protocol_error_closes_its_sender_alone_after_the_earlier_replies(lab):
    proxy, single = lab.sharded("redis"), lab.redis()
    bystander = lab.keep(proxy.connect())
    for data in FATAL:
        data = b"MGET a b c\r\n" + data
        answer = exchange(proxy, data)
        assert answer == exchange(single, data), data[:50]
        assert b"-ERR Protocol error" in answer
        assert bystander.call("MGET", "a", "b", "c") == [None] * 3
    assert proxy.metric("server_errors_total") == 0


def test_text_after_a_closing_quote_is_joined_or_refused_as_the_server_would(lab):
    proxy, single = lab.sharded("redis"), lab.redis()
    bystander = lab.keep(proxy.connect())
    for data in (b"ECHO 'a'b\r\nQUIT\r\n", b'ECHO "a"b"c d"\'e\'\r\nQUIT\r\n'):
        data = b"MGET a b c\r\n" + data
        assert exchange(proxy, data) == exchange(single, data), data
        assert bystander.call("MGET", "a", "b", "c") == [None] * 3
    assert proxy.metric("server_errors_total") == 0


def test_a_client_that_half_closes_still_gets_its_replies(lab):
    with lab.sharded("redis").connect() as wire:
        wire.send(b"INCR n\r\n" * 1000 + b"*2\r\n$4\r\nINCR").socket.shutdown(socket.SHUT_WR)
        assert wire.file.read() == b"".join(b":%d\r\n" % n for n in range(1, 1001))
