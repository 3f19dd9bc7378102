"""What a memcached pool does that a comparison with one server cannot show."""

import base64
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.binary import GETK, GETKQ, NOOP, VERSION, packet, read_packet
from harness.process import HOST, SANITIZER, wait_for

MIB = 1 << 20
STAT, FLUSH = 0x10, 0x08


@pytest.fixture
def proxy(lab):
    return lab.sharded("memcached")


@pytest.fixture
def wire(lab, proxy):
    return lab.keep(proxy.connect())


def stats(wire, request="stats"):
    return dict(re.findall(r"STAT (\S+) (.*)\r\n", wire.ask(request).decode()))


def fill(wire, count=60):
    keys = [f"key{i}" for i in range(count)]
    for key in keys:
        assert wire.store(key, key) == b"STORED\r\n"
    return keys


def test_memccapable_passes_every_test(proxy):
    command = ["memccapable", "-h", HOST, "-p", str(proxy.port), "-t", "20"]
    assert subprocess.check_output(command, text=True).count("[pass]") == 54


def test_a_key_lands_on_the_same_one_server_in_every_dialect(proxy, wire):
    placed = proxy.locate(fill(wire))
    assert set(placed.values()) == {"s0", "s1", "s2"}
    for i, server in enumerate(proxy.servers):
        with server.connect() as direct:
            assert all(bool(direct.fetch(key)) == (placed[key] == f"s{i}") for key in placed)
    with proxy.connect() as binary:
        for key in placed:
            assert read_packet(binary.send(packet(GETK, key))).value == key.encode()
            assert wire.ask(b"mg %s b" % base64.b64encode(key.encode())) == b"HD\r\n"


def test_pipelined_gets_share_a_line_but_never_across_a_write(proxy, wire):
    keys = proxy.keys_on("s0", 20)
    gets = "".join(f"get {key}\r\n" for key in keys)
    wire.send(gets * 10 + f"set {keys[-1]} 0 0 1 noreply\r\nv\r\n" + gets)
    replies = [wire.text_reply() for _ in range(220)]
    assert replies == [b"END\r\n"] * 219 + [f"VALUE {keys[-1]} 0 1\r\nv\r\nEND\r\n".encode()]
    unfused = 11 * len(gets)
    assert proxy.metric("server_sent_bytes_total") < unfused * 0.75


def test_clients_whose_gets_are_fused_each_get_their_own_keys(proxy, wire):
    keys = fill(wire, 10)

    def read(offset):
        asked = [keys[i * offset % 10] if i % 3 else "absent" for i in range(600)]
        with proxy.connect() as own:
            own.send("".join(f"get {key}\r\n" for key in asked))
            for key in asked:
                hit = "" if key == "absent" else f"VALUE {key} 0 4\r\n{key}\r\n"
                assert own.text_reply() == f"{hit}END\r\n".encode()

    with ThreadPoolExecutor(6) as clients:
        list(clients.map(read, range(6)))


def test_a_get_of_many_keys_gives_its_hits_in_order(wire):
    keys = fill(wire, 200)[::-1]
    asked = [key for hit in keys for key in (hit, *(f"no{hit}{i}" for i in range(100)))]
    reply = wire.ask("get " + " ".join(asked)).decode()
    assert re.findall(r"VALUE (\S+)", reply) == keys


def test_a_get_of_over_a_million_keys_is_refused(wire):
    assert wire.ask(b"get" + b" k" * (1 << 20)) == b"CLIENT_ERROR too many keys\r\n"
    assert wire.fetch("k") is None


@pytest.mark.parametrize("keys", [b" big" * 100, b" k" * 300_000], ids=["values", "keys"])
def test_huge_gets_stay_inside_the_budget(lab, keys):
    proxy = lab.sharded("memcached", buffer_memory="16mb", timeout=0)
    wires = [lab.keep(proxy.connect()) for _ in range(8)]
    wires[0].store("big", b"v" * 500_000)
    for wire in wires:
        wire.send(b"get%s\r\n" % keys)
    for wire in wires:
        assert wire.line() == b"SERVER_ERROR out of memory writing get response\r\n"
    assert wires[0].ask("get big big big").count(b"VALUE") == 3
    assert SANITIZER or proxy.rss("VmHWM") < 64 * MIB


def test_a_quiet_multi_get_ends_only_after_the_slowest_shard(lab, proxy, wire):
    key = proxy.key_on("s1")
    wire.store(key, "v")
    binary = lab.keep(proxy.connect())
    proxy.servers[1].freeze()
    wire.send(f"mg absent v q\r\nmg {key} v q O1\r\nmn\r\n")
    binary.send(packet(GETKQ, "absent") + packet(GETKQ, key, opaque=1) + packet(NOOP, opaque=2))
    wait_for(lambda: proxy.metric("server_queue_depth", server="s1") >= 2)
    proxy.servers[1].thaw()
    assert [wire.text_reply(), wire.text_reply()] == [b"VA 1 O1\r\nv\r\n", b"MN\r\n"]
    assert [read_packet(binary).opaque for _ in range(2)] == [1, 2]


def test_stats_are_summed_over_the_pool(proxy, wire):
    fill(wire)
    total = stats(wire, "stats ")
    assert (total["curr_items"], total["limit_maxbytes"]) == ("60", str(3 * 64 * MIB))
    assert total["pointer_size"] == "64"
    assert stats(wire, "stats items")["items:1:number"] == "60"
    assert stats(wire, "stats settings")["item_size_max"] == str(MIB)
    with proxy.connect() as binary:
        binary.send(packet(STAT))
        packets = iter(lambda: read_packet(binary)[-2:], (b"", b""))
        assert dict(packets)[b"curr_items"] == b"60"
    assert wire.ask("stats reset") == b"RESET\r\n"
    assert stats(wire)["cmd_set"] == "0"


@pytest.mark.parametrize("flush", [b"flush_all\r\n", b"flush_all noreply\r\nmn\r\n", packet(FLUSH)])
def test_flush_all_empties_every_shard(proxy, wire, flush):
    keys = fill(wire)
    with proxy.connect() as other:
        assert other.send(flush).read(2) in (b"OK", b"MN", b"\x81\x08")
    assert wire.fetch(" ".join(keys)) is None


def test_flush_all_fails_if_a_shard_is_down(proxy, wire):
    proxy.servers[2].kill()
    assert wire.ask("flush_all").startswith(b"SERVER_ERROR server s2")


def test_version_is_three_plain_numbers(proxy, wire):
    with proxy.servers[0].connect() as direct, proxy.connect() as binary:
        version = re.match(rb"VERSION (\d+\.\d+\.\d+)", direct.ask("version"))[1]
        assert wire.ask("version") == b"VERSION %s\r\n" % version
        assert read_packet(binary.send(packet(VERSION))).value == version


def test_quit_answers_what_came_before_and_nothing_after(wire):
    assert wire.ask("get a\r\nquit\r\nget b") == b"END\r\n"
    assert wire.is_closed()


@pytest.mark.parametrize("line", ["shutdown", "watch", "lru_crawler metadump all", "stats conns"])
def test_a_command_for_one_server_is_refused_with_the_reason(wire, line):
    assert re.match(rb"CLIENT_ERROR .* one server", wire.ask(line))
    assert wire.ask("mn") == b"MN\r\n"


def test_noreply_is_silent_even_about_errors_and_keeps_its_order(lab):
    wire = lab.keep(lab.sharded("memcached", server_connections=4).connect())
    for i in range(50):
        quiet = f"delete k noreply\r\nset k 0 0 3 noreply\r\nx{i:02}\r\nincr k 1 noreply\r\n"
        assert wire.ask(quiet + "get k") == b"VALUE k 0 3\r\nx%02d\r\nEND\r\n" % i


def test_a_dead_shard_gives_misses_and_fails_writes_in_every_dialect(lab, proxy, wire):
    dead, live = proxy.key_on("s0"), proxy.key_on("s1")
    wire.store(live, "v")
    proxy.servers[0].kill()
    assert wire.ask(f"get {dead} {live}") == f"VALUE {live} 0 1\r\nv\r\nEND\r\n".encode()
    assert wire.ask(f"mg {dead} v k O7") == f"EN k{dead} O7\r\n".encode()
    assert wire.ask(f"mg {dead} q\r\ndelete {dead} noreply\r\nmn") == b"MN\r\n"
    for write in (f"ms {dead} 1 q\r\nv", f"md {dead} q", f"gat 0 {dead} {live}"):
        assert wire.ask(write).startswith(b"SERVER_ERROR server s0")
    binary = lab.keep(proxy.connect())
    miss = read_packet(binary.send(packet(GETKQ, dead) + packet(GETK, dead, opaque=7)))
    assert (miss.opcode, miss.status, miss.opaque, miss.key) == (GETK, 1, 7, dead.encode())


BAD_FORMAT = b"CLIENT_ERROR bad command line format\r\n"
TOO_LARGE = b"SERVER_ERROR object too large for cache\r\n"
LINES_AS_KEY = base64.b64encode(b"a\r\nHD\r\nMN")
AWKWARD = {
    "NUL in a key": (b"set a\0 0 0 1\r\na", [BAD_FORMAT]),
    "overflowing flags": (b"set k 100000000000000000000 0 3 noreply\r\nabc", [b"ERROR\r\n"]),
    "overflowing length": (b"set k 0 0 %d\r\nabc" % (2**64 + 3), [BAD_FORMAT, b"ERROR\r\n"]),
    "negative length": (b"ms k -3\r\nabc", [BAD_FORMAT, b"ERROR\r\n"]),
    "key too long": (b"get a " + b"k" * 251, [BAD_FORMAT]),
    "past the item limit": (b"set k 0 0 %d\r\n%s" % (2 * MIB, b"mn\r\n" * (MIB // 2)), [TOO_LARGE]),
    "at the item limit": (b"set k 0 0 %d\r\n%s" % (MIB, b"mn\r\n" * (MIB // 4)), [TOO_LARGE]),
    "flag that is no letter": (b"ms k 5 !\r\nget a", [b"CLIENT_ERROR invalid flag\r\n"]),
    "key named noreply": (b"delete noreply\r\nget noreply", [b"NOT_FOUND\r\n", b"END\r\n"]),
    "lines in a key": (
        b"mg %s b N0\r\nmg %s b k\r\nme %s b" % ((LINES_AS_KEY,) * 3),
        [b"HD W\r\n", b"HD Z k%s b\r\n" % LINES_AS_KEY, BAD_FORMAT],
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_an_awkward_request_concerns_only_its_sender(lab, case):
    proxy = lab.sharded("memcached", count=1)
    sender, bystander = lab.keep(proxy.connect()), lab.keep(proxy.connect())
    request, replies = AWKWARD[case]
    bystander.store("own", "value")
    bystander.send(b"get own\r\n" * 200)
    sender.send(request + b"\r\nmn\r\n")
    bystander.send(b"get own\r\n" * 200)
    assert [sender.text_reply() for _ in range(len(replies) + 1)] == [*replies, b"MN\r\n"]
    assert {bystander.text_reply() for _ in range(400)} == {b"VALUE own 0 5\r\nvalue\r\nEND\r\n"}
    assert proxy.metric("server_errors_total") == 0


def test_an_endless_line_gets_an_error_and_is_closed(wire):
    assert wire.send(b"set " + b"k" * 3000).line() == b"CLIENT_ERROR line too long\r\n"
    assert wire.is_closed()
