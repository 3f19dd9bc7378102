"""Packets of memcached's binary dialect."""

import struct
from collections import namedtuple

from .wire import to_bytes

HEADER = struct.Struct("!BBHBBHIIQ")
GET, SET, DELETE, INCREMENT, NOOP, VERSION, GETK, GETKQ = 0, 1, 4, 5, 10, 11, 12, 13

Packet = namedtuple("Packet", "opcode status opaque cas extras key value")


def packet(opcode, key=b"", value=b"", extras=b"", opaque=0, cas=0):
    key, value = to_bytes(key), to_bytes(value)
    body = extras + key + value
    return HEADER.pack(0x80, opcode, len(key), len(extras), 0, 0, len(body), opaque, cas) + body


def set_packet(key, value, opaque=0):
    return packet(SET, key, value, extras=bytes(8), opaque=opaque)


def read_packet(wire):
    magic, opcode, key, extras, _, status, size, opaque, cas = HEADER.unpack(wire.read(HEADER.size))
    assert magic == 0x81
    body = wire.read(size)
    return Packet(
        opcode, status, opaque, cas, body[:extras], body[extras:][:key], body[extras + key :]
    )
