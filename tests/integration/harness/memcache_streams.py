"""Seeded random memcached requests in each dialect, valid and malformed."""

import base64
import re
import struct

from .binary import HEADER, packet

# Whether memcached changes a number in place depends on timing. That shows if the number gets
# shorter, or if a meta command has marked its item, so neither happens to these.
COUNTERS = [b"n%d" % i for i in range(4)]
KEYS = (
    [b"k%d" % i for i in range(8)] + COUNTERS + [b"noreply", b"a\tb\x7f\xff", b"{t}1", b"L" * 250]
)
TOO_LARGE = 1 << 20
# Far beyond any CAS value that a server gives out in a test.
WRONG_CAS = 1 << 60
ODD_NUMBERS = b"+1 007 -0 1x x 4294967297 18446744073709551616 100000000000000000000".split()


def value(random):
    kind = random.random()
    if kind < 0.002:
        return b"v" * random.choice([20_000, 300_000, TOO_LARGE - 1, TOO_LARGE + 1])
    if kind < 0.5:
        return b"%d" % random.choice([1, 9, 99])
    return random.choice([b"", b"get k0\r\n", b"x\r\nEND\r\n", b"x" + random.randbytes(30)])


def text_request(random):
    key, ttl = random.choice(KEYS), random.choice([b"0", b"0", b"1000", b"-1"])
    keys = b" ".join(random.choices(KEYS, k=random.choice([1, 1, 1, 3, 40])))
    few_keys = b" ".join(random.choices(KEYS, k=random.choice([1, 3])))
    data, counter = value(random), random.choice(COUNTERS)
    store = b"%s %d %s %d" % (key, random.choice([0, 7, 2**32 - 1]), ttl, len(data))
    quiet = random.choice([b"", b"", b" noreply"])
    storage = random.choice(b"set set set add replace append prepend".split())
    if random.random() < 0.01:
        return random.choice([b"flush_all", b"flush_all 0", b"verbosity 0"]) + quiet + b"\r\n"
    return random.choice(
        [
            b"%s %s\r\n" % (random.choice([b"get", b"gets"]), keys),
            b"get %s\r\n" % key,
            b"%s 1000 %s\r\n" % (random.choice([b"gat", b"gats"]), few_keys),
            b"%s %s%s\r\n%s\r\n" % (storage, store, quiet, data),
            b"set %s%s\r\n%s\r\n" % (store, quiet, data),
            b"cas %s %d%s\r\n%s\r\n" % (store, WRONG_CAS, quiet, data),
            b"delete %s%s%s\r\n" % (key, b" 0" * (key == b"noreply"), quiet),
            random.choice([b"incr %s 3%s\r\n", b"decr %s 0%s\r\n"]) % (counter, quiet),
            b"touch %s %s%s\r\n" % (key, ttl, quiet),
        ]
    )


def meta_request(random):
    name, choices = random.choice(
        [
            (b"mg", b"v c f s k q Oab T1000 u"),
            (b"mg", b"v v k q N1000"),
            (b"ms", b"c k q O1 F5 T1000"),
            (b"ms", b"q I C%d %s" % (WRONG_CAS, random.choice([b"ME", b"MA", b"MP", b"MR"]))),
            (b"md", b"k q Oxy I C%d" % WRONG_CAS),
            (b"ma", b"v c k q O2 N1000 J5 D3"),
        ]
    )
    flags = [flag for flag in dict.fromkeys(choices.split()) if random.random() < 0.4]
    key = random.choice(COUNTERS if name == b"ma" else KEYS)
    if key in COUNTERS:
        flags = [flag for flag in flags if name == b"ma" or flag[0] not in b"IN"]
    elif random.random() < 0.3:
        key = base64.b64encode(random.choice([key[:100], key[:100], b"a b", b"\0\r"]))
        flags.append(b"b")
    random.shuffle(flags)
    if random.random() < 0.1:
        return random.choice([b"mn\r\n", b"me absent\r\n"])
    if name != b"ms":
        return b" ".join([name, key, *flags]) + b"\r\n"
    data = value(random)
    return b" ".join([name, key, b"%d" % len(data), *flags]) + b"\r\n%s\r\n" % data


def spoil(random, request):
    """Misspells a text or meta request. Its data, if it has any, then reads as a request too."""
    line, _, data = request.partition(b"\r\n")
    words = line.split(b" ")
    # A key that is too long makes memcached drop the replies that it has not yet sent.
    if len(line) > 200 or words[0] in (b"flush_all", b"verbosity", b"me", b"decr"):
        return request
    if data:
        words[2 if words[0] == b"ms" else 4], data = b"2", b"mn\r\n"
    at = random.randrange(len(words))
    match random.randrange(8):
        case 0 if at != 1:
            words[at] = random.choice(ODD_NUMBERS[:5] if data else ODD_NUMBERS)
        case 1:
            words.insert(at + 1, random.choice([b"noreply", b"q", b"!", b"0", b"O" * 40, b"b"]))
        case 2:
            del words[-1]
        case 3:
            words[at] = b" " + words[at] + b" "
        case 4:
            words[0] = random.choice([words[0].upper(), b"bget", b"mx", b"noop"])
        case 5 if len(words) > 1 and not line.startswith(b"g"):
            words[1] = b"K" * 251
        case 6 if data:
            data = b"bad\n"
        case _:
            return b" ".join(words) + b"\n" + data
    # The blank lines outlast any data that the misspelling may have announced.
    return b" ".join(words) + b"\r\n" + data + b"\r\n" * 6


def binary_request(random):
    key, ttl = random.choice(KEYS + [b"a b", b"\0\r\n"]), random.choice([0, 1000])
    named = {"opaque": random.getrandbits(32), "cas": WRONG_CAS * (random.random() < 0.1)}
    if random.random() < 0.01:
        return packet(random.choice([0x08, 0x18]), extras=bytes(random.choice([0, 4])), **named)
    store = (key, value(random), struct.pack("!II", random.getrandbits(32), ttl))
    counter = struct.pack("!QI", 10, random.choice([0, 2**32 - 1]))
    opcodes, parts = random.choice(
        [
            ([0x00, 0x09, 0x0C, 0x0D], (key,)),
            ([0x00, 0x09, 0x0C, 0x0D], (key,)),
            ([0x01, 0x11], store),
            ([0x02, 0x12, 0x03, 0x13], store),
            ([0x0E, 0x19, 0x0F, 0x1A], store[:2]),
            ([0x04, 0x14], (key,)),
            ([0x05, 0x15], (key, b"", struct.pack("!Q", 3) + counter)),
            ([0x06, 0x16], (key, b"", struct.pack("!Q", 0) + counter)),
            ([0x1C, 0x1D, 0x1E, 0x23, 0x24], (key, b"", struct.pack("!I", ttl))),
            ([0x0A, 0x0A, 0x1B, 0x20, 0x77], ()),
        ]
    )
    return packet(random.choice(opcodes), *parts, **named)


def fatal_packet(random):
    """One after which memcached closes the connection."""
    return random.choice(
        [
            packet(0x00),
            packet(0x00, b"K" * 251),
            packet(0x01, b"k", b"no extras"),
            packet(0x0A, b"k"),
            packet(0x07),
            packet(0x17),
        ]
    )


def text_without_cas(replies):
    replies = re.sub(rb"(VALUE \S[^ ]* \d+ \d+) \d+\r\n", rb"\1 CAS\r\n", replies)
    return re.sub(rb" c[1-9]\d*(?=[ \r])", b" cCAS", replies).split(b"\r\n")


def packets_without_cas(replies):
    packets, at = [], 0
    while at < len(replies):
        *header, cas = HEADER.unpack_from(replies, at)
        start, at = at + HEADER.size, at + HEADER.size + header[6]
        packets.append((*header, cas != 0, replies[start:at]))
    return packets
