"""Reads, writes and deletes in each dialect, so that one test can serve for all of them.

An outcome is a value's bytes, None for a miss, DONE for a write or a delete, or an Error.
"""

import pytest

from . import binary
from .wire import Error, command, to_bytes

DONE = "OK"


class Dialect:
    protocol = "memcached"

    def __init__(self, name):
        self.name = name

    def connect(self, proxy, pool=None):
        return proxy.connect(pool)

    def ask(self, wire, request):
        return self.read(wire.send(request))

    def pipeline(self, wire, requests):
        wire.send(b"".join(requests))
        return [self.read(wire) for _ in requests]

    def get_many(self, keys):
        return b"".join(map(self.get, keys))

    def read_many(self, wire, keys):
        return [self.read(wire) for _ in keys]


class Resp(Dialect):
    protocol = "redis"

    def connect(self, proxy, pool=None):
        wire = proxy.connect(pool)
        if self.name == "resp3":
            assert wire.call("HELLO", 3)[b"proto"] == 3
        return wire

    def get(self, key):
        return command("GET", key)

    def set(self, key, value):
        return command("SET", key, value)

    def delete(self, key):
        return command("DEL", key)

    def get_many(self, keys):
        return command("MGET", *keys)

    def read(self, wire):
        reply = wire.reply()
        return DONE if isinstance(reply, int) else reply

    def read_many(self, wire, keys):
        reply = wire.reply()
        return [reply] * len(keys) if isinstance(reply, Error) else reply


class Text(Dialect):
    def get(self, key):
        return b"get %s\r\n" % to_bytes(key)

    def set(self, key, value):
        return b"set %s 0 0 %d\r\n%s\r\n" % (to_bytes(key), len(value), value)

    def delete(self, key):
        return b"delete %s\r\n" % to_bytes(key)

    def get_many(self, keys):
        return self.get(" ".join(keys))

    def read(self, wire):
        line = wire.line()
        if line.startswith(b"VALUE "):
            value = wire.read(int(line.split()[3]))
            assert wire.read(7) == b"\r\nEND\r\n"
            return value
        if line in (b"STORED\r\n", b"DELETED\r\n", b"NOT_FOUND\r\n"):
            return DONE
        return None if line == b"END\r\n" else error_line(line)

    def read_many(self, wire, keys):
        hits = {}
        while (line := wire.line()).startswith(b"VALUE "):
            _, key, _, size = line.split()
            hits[key.decode()] = wire.read(int(size) + 2)[:-2]
        if line != b"END\r\n":
            assert not hits
            return [error_line(line)] * len(keys)
        assert list(hits) == [key for key in keys if key in hits]
        return [hits.get(key) for key in keys]


class Meta(Dialect):
    def get(self, key):
        return b"mg %s v\r\n" % to_bytes(key)

    def set(self, key, value):
        return b"ms %s %d\r\n%s\r\n" % (to_bytes(key), len(value), value)

    def delete(self, key):
        return b"md %s\r\n" % to_bytes(key)

    def read(self, wire):
        line = wire.line()
        code, *rest = line.split()
        if code == b"VA":
            value = wire.read(int(rest[0]))
            assert wire.read(2) == b"\r\n"
            return value
        if code in (b"HD", b"NF"):
            return DONE
        return None if code == b"EN" else error_line(line)


class Binary(Dialect):
    def get(self, key):
        return binary.packet(binary.GET, key)

    def set(self, key, value):
        return binary.set_packet(key, value)

    def delete(self, key):
        return binary.packet(binary.DELETE, key)

    def read(self, wire):
        reply = binary.read_packet(wire)
        if reply.status > 1:
            return Error(reply.value.decode())
        if reply.opcode != binary.GET:
            return DONE
        return reply.value if reply.status == 0 else None


def error_line(line):
    assert line.startswith((b"SERVER_ERROR", b"CLIENT_ERROR", b"ERROR")), line[:100]
    return Error(line.decode().strip())


RESP2, RESP3, TEXT, META, BINARY = DIALECTS = (
    Resp("resp2"),
    Resp("resp3"),
    Text("text"),
    Meta("meta"),
    Binary("binary"),
)


def in_dialects(*dialects):
    return pytest.mark.parametrize("dialect", dialects, ids=lambda dialect: dialect.name)


in_every_dialect = in_dialects(*DIALECTS)
in_both_protocols = in_dialects(RESP2, TEXT)
