"""The command table, held against what a real server says. MULTI keeps commands from running."""

import subprocess
from pathlib import Path

from harness.process import wait_for
from harness.proxy import pool

# Each of the letters a to e may be a key.
MOVABLE = """
    blmpop 0 2 a b LEFT | bzmpop 0 2 a b MIN | lmpop 2 a b LEFT | zmpop 2 a b MIN
    eval a 2 b c d | eval_ro a 2 b c d | evalsha a 2 b c d | evalsha_ro a 1 b c | eval a 0 b
    fcall a 2 b c d | fcall_ro a 2 b c d | sintercard 2 a b LIMIT 1 | zintercard 2 a b LIMIT 1
    zdiff 2 a b | zinter 2 a b WEIGHTS c d | zunion 1 a WEIGHTS b | zdiffstore a 2 b c
    zinterstore a 2 b c WEIGHTS d e | zunionstore a 1 b WEIGHTS c | msetex 2 a b c d EX 1
    sort a BY b GET c STORE d | sort a STORE b STORE c | sort a BY store ALPHA | sort_ro a BY b
    georadius a 0 0 1 km STORE b | georadius a 0 0 1 km COUNT 1 STOREDIST b
    georadiusbymember a b 1 km STORE c | georadiusbymember a b 1 km STOREDIST c
    xread COUNT 1 BLOCK 1 STREAMS a b c d | xreadgroup GROUP a b NOACK STREAMS c d e e
""".replace("\n", "|")


def described(server):
    """Each command and subcommand as its words, arity, flags and first key."""
    for entry in server.call("COMMAND"):
        for name, arity, flags, first, *_ in entry[9] or [entry]:
            yield name.decode().split("|"), arity, flags, first


def queue(wire, *commands):
    return wire.pipeline([["MULTI"], *commands, ["DISCARD"]])[-2]


def is_refused(reply):
    return "is not available" in reply or "cluster support disabled" in reply


def filled(words, count):
    return words + [chr(ord("a") + i % 5) for i in range(count - len(words))]


def test_every_command_of_the_server_is_known_with_its_arity(lab):
    proxy = lab.sharded("redis")
    wire = lab.keep(proxy.connect())
    wrong = []
    for words, arity, *_ in described(proxy.servers[0]):
        if words[0] in ("quit", "reset", "exec", "discard"):
            continue
        reply = queue(wire, filled(words, abs(arity)))
        if is_refused(reply):
            continue
        if "unknown" in reply or "wrong number" in reply:
            wrong.append((words, reply))
        # The table follows Redis 7.2, which gave these two an option.
        fixed = arity > 0 and words[0] not in ("zrank", "zrevrank")
        if fixed and "wrong number" not in queue(wire, filled(words, arity + 1)):
            wrong.append((words, "takes too many"))
    assert wrong == []


def test_the_proxy_finds_the_keys_that_the_server_finds(lab):
    proxy = lab.sharded("redis")
    wire, server = lab.keep(proxy.connect()), lab.keep(proxy.servers[0].connect())
    here, there = proxy.key_on("s0"), proxy.key_on("s1")
    samples = [sample.split() for sample in MOVABLE.split("|") if sample.strip()]
    requests, wrong = [], []
    for words, arity, flags, first in described(proxy.servers[0]):
        plain = filled(words, abs(arity))
        if words[0] in ("watch", "spublish", "ssubscribe", "sunsubscribe", "quit", "reset"):
            continue
        if "movablekeys" in flags and not is_refused(queue(wire, plain)):
            requests += [sample for sample in samples if sample[0] == words[0]]
            assert requests[-1][0] == words[0], "it needs a sample"
        elif first > 0 and not is_refused(queue(wire, plain)):
            requests += [plain, filled(words, 6 - arity)] if arity < 0 else [plain]
    assert len(requests) > 200

    for request in requests:
        for odd in (i for i, word in enumerate(request) if len(word) == 1 and word in "abcde"):
            args = [here if len(word) == 1 and word in "abcde" else word for word in request]
            args[odd] = there
            keys = server.call("COMMAND", "GETKEYS", *args)
            if request == ["pfmerge", "a"]:
                keys = [there.encode()]  # GETKEYS fails when there is no source.
            is_key = isinstance(keys, list) and there.encode() in keys
            if queue(wire, ["GET", here], args).startswith("CROSSSLOT") != is_key:
                wrong.append((request, odd))
    assert wrong == []


def test_a_read_only_user_is_refused_the_commands_that_the_server_calls_writes(lab):
    proxy = lab.sharded("redis", 1, users=[{"password": "secret", "read_only": True}])
    wire = lab.keep(proxy.connect())
    assert wire.call("AUTH", "secret") == "OK"
    wrong = []
    for words, arity, flags, first in described(proxy.servers[0]):
        if "write" in flags or ("readonly" in flags and first > 0):
            reply = queue(wire, filled(words, abs(arity)))
            if not is_refused(reply) and reply.startswith("NOPERM") != ("write" in flags):
                wrong.append((words, reply))
    assert wrong == []


def test_a_modules_commands_are_routed_by_the_key_positions_it_announces(lab):
    module = lab.folder() / "module.so"
    source = Path(__file__).parent / "clients/module.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", module, source], check=True)
    servers = [lab.redis("--loadmodule", module) for _ in range(3)]
    proxy = lab.proxy({"p": pool("redis", servers, deny_commands=["test.denied"])})
    wire = lab.keep(proxy.connect())
    keys = [proxy.key_on(f"s{i}") for i in range(3)]
    wait_for(lambda: "unknown command" not in wire.call("TEST.KEYLESS", "a", "b"))

    for key, server in zip(keys, servers, strict=True):
        assert wire.call("TEST.SECOND", keys[0], key) == 1
        assert server.call("GET", key) == b"1"
    assert wire.pipeline([["MULTI"], ["test.both", keys[1], keys[1]], ["EXEC"]])[-1] == [2]
    assert wire.call("TEST.BOTH", keys[0], keys[1]).startswith("CROSSSLOT")
    assert "no fixed key positions" in wire.call("TEST.KEYLESS", "a", "b")
    assert "deny_commands" in wire.call("TEST.DENIED", "a", "b")
