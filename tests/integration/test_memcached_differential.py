"""Three shards give the bytes that one real server gives, apart from CAS values."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from harness import memcache_streams as streams

SEEDS = range(int(os.environ.get("RINGMUX_SEEDS", 3)))
REQUESTS = 1500


def converse(server, stream, random):
    """Sends `stream` in random pieces, and returns all that comes back."""
    with server.connect() as wire, ThreadPoolExecutor() as reader:
        replies = reader.submit(wire.file.read)
        at = 0
        while at < len(stream):
            size = random.choice([1, 2, 7, 30, 200, 5000])
            wire.send(stream[at : at + size])
            at += size
        wire.socket.shutdown(socket.SHUT_WR)
        return replies.result()


def assert_alike(lab, make_stream, normalise, **settings):
    proxy, server = lab.sharded("memcached", **settings), lab.memcached()
    for seed in SEEDS:
        random = Random(seed)
        stream = make_stream(random)
        ours, theirs = (normalise(converse(one, stream, random)) for one in (proxy, server))
        assert len(theirs) > REQUESTS / 2
        for at, (our, their) in enumerate(zip(ours, theirs, strict=False)):
            assert our == their, f"seed {seed}, after {theirs[max(at - 4, 0) : at]}"
        assert len(ours) == len(theirs)
    assert proxy.metric("server_errors_total") == 0
    assert all(proxy.metric("server_requests_total", server=f"s{i}") for i in range(3))


TEXT = {"text": [streams.text_request], "meta": [streams.meta_request]}
TEXT["mixed"] = TEXT["text"] + TEXT["meta"]


@pytest.mark.parametrize("dialect", TEXT)
def test_valid_text_gets_the_replies_of_one_server(lab, dialect):
    def stream(random):
        return b"".join(random.choice(TEXT[dialect])(random) for _ in range(REQUESTS))

    assert_alike(lab, stream, streams.text_without_cas, server_connections=2)


@pytest.mark.parametrize("dialect", ["text", "meta"])
def test_malformed_text_gets_the_replies_of_one_server(lab, dialect):
    def stream(random):
        requests = (TEXT[dialect][0](random) for _ in range(REQUESTS))
        return b"".join(
            streams.spoil(random, one) if random.random() < 0.4 else one for one in requests
        )

    assert_alike(lab, stream, streams.text_without_cas)


@pytest.mark.parametrize("copies", [1, 2])
def test_packets_get_the_replies_of_one_server(lab, copies):
    def stream(random):
        requests = [streams.binary_request(random) for _ in range(REQUESTS)]
        return b"".join(requests) + streams.fatal_packet(random)

    assert_alike(lab, stream, streams.packets_without_cas, copies=copies)


def test_a_pool_with_copies_gives_the_text_replies_of_one_server(lab):
    def stream(random):
        return b"".join(random.choice(TEXT["mixed"])(random) for _ in range(REQUESTS))

    assert_alike(lab, stream, streams.text_without_cas, copies=2)
