"""ringmux in twemproxy's place, judged by Debian's nutcracker."""

import random

import pytest

from harness.cli import Twemproxy, run, twemproxy_pool
from harness.process import HOST, free_port, wait_for
from harness.wire import Error, Wire

HASHES = (
    *("one_at_a_time", "md5", "crc16", "crc32", "crc32a", "fnv1_64"),
    *("fnv1a_64", "fnv1_32", "fnv1a_32", "hsieh", "murmur", "jenkins"),
)


def both(lab, pools):
    """nutcracker and ringmux, with the same pools on different ports."""
    twins = {name: pool | {"listen": f"{HOST}:{free_port()}"} for name, pool in pools.items()}
    return (
        lab.start(Twemproxy(lab.folder(), pools, program="nutcracker")),
        lab.start(Twemproxy(lab.folder(), twins)),
    )


def mixed_servers(lab):
    """Weighted servers, named and not, on TCP and on a Unix socket, out of name order."""
    path = lab.folder() / "s"
    a, b, c = (lab.redis() for _ in range(3))
    lab.redis("--unixsocket", path)
    wait_for(path.exists)
    return [f"{a.address}:3 s10", f"{path}:2", f"{b.address}:1", f"{c.address}:5 s2"]


def awkward_keys():
    chance = random.Random(5)
    keys = [chance.randbytes(size) for size in range(1, 41) for _ in range(6)]
    keys += [f"ключ:{i}:{{tag{i % 7}}}".encode() for i in range(40)]
    return [*keys, b"{}{a}", b"{a", b"{{a}}", b"{a}{b}", b"}a{"]


@pytest.mark.parametrize("distribution", ["ketama", "modula"])
def test_keys_written_through_twemproxy_are_found_under_every_hash(lab, distribution):
    servers = mixed_servers(lab)
    settings = {"redis": True, "distribution": distribution}
    pools = {name: twemproxy_pool(servers, hash=name, **settings) for name in HASHES}
    pools["tagged"] = twemproxy_pool(servers, hash_tag="{}", **settings)
    pools["defaults"] = twemproxy_pool(servers, redis=True)
    theirs, ours = both(lab, pools)
    keys = awkward_keys()
    for name in pools:
        with theirs.connect(name) as writer, ours.connect(name) as reader:
            assert set(writer.pipeline(("SET", key, name) for key in keys)) == {"OK"}
            assert reader.call("MGET", *keys) == [name.encode()] * len(keys)


def test_memcached_keys_written_through_twemproxy_are_found(lab):
    servers = [f"{lab.memcached().address}:{weight}" for weight in (1, 2, 3)]
    theirs, ours = both(lab, {"p": twemproxy_pool(servers)})
    keys = [f"clé{i}" for i in range(100)]
    with theirs.connect() as writer, ours.connect() as reader:
        for key in keys:
            writer.store(key, key)
        assert [reader.fetch(key) for key in keys] == [key.encode() for key in keys]


def test_random_ignores_weights_as_twemproxy_does(lab):
    servers = [lab.redis(), lab.redis()]
    lines = [f"{servers[0].address}:1", f"{servers[1].address}:20"]
    for proxy in both(lab, {"p": twemproxy_pool(lines, redis=True, distribution="random")}):
        with proxy.connect() as wire:
            wire.pipeline([("INCR", "n")] * 1000)
        counts = [int(server.call("GETDEL", "n")) for server in servers]
        assert sum(counts) == 1000
        assert min(counts) > 350


def test_a_converted_file_places_every_key_alike(lab):
    servers = [*mixed_servers(lab), "cache.invalid:11211:2"]
    pools = {
        "plain": twemproxy_pool(servers),
        "tagged": twemproxy_pool(servers, hash="murmur", hash_tag="::", distribution="modula"),
    }
    original = Twemproxy(lab.folder(), pools).config_path
    converted = original.with_name("converted.yml")
    converted.write_text(run("convert", "-c", original).stdout)
    assert "pools:" in converted.read_text()
    keys = "".join(f"{{{i % 9}}}:{i % 99}:{i}\n" for i in range(2000))
    for name in pools:
        before, after = (run("locate", "-c", f, name, input=keys) for f in (original, converted))
        assert len({line.split("\t")[1] for line in before.stdout.splitlines()}) == 5
        assert after.stdout == before.stdout


def test_the_stats_port_has_twemproxys_shape_and_figures(lab):
    def shape(value):
        return [(k, shape(v)) for k, v in value.items()] if isinstance(value, dict) else type(value)

    servers = [f"{lab.redis().address}:1 a", f"{lab.redis().address}:1"]
    proxies = both(lab, {"p": twemproxy_pool(servers, redis=True)})
    for proxy in proxies:
        wire = lab.keep(proxy.connect())
        wire.pipeline(("SET", f"{i}key", "value") for i in range(50))
    theirs, ours = proxies
    names = [name for name, entry in ours.stats()["p"].items() if isinstance(entry, dict)]

    def figures(proxy):
        pool = proxy.stats()["p"]
        fields = ("requests", "request_bytes", "responses", "response_bytes", "out_queue")
        return pool["client_connections"], [[pool[name][f] for f in fields] for name in names]

    wait_for(lambda: figures(theirs) == figures(ours))
    assert sum(row[0] for row in figures(ours)[1]) == 50
    assert shape(ours.stats()) == shape(theirs.stats())
    assert ours.stats()["service"] == "nutcracker"


def test_redis_auth_guards_both_sides_and_redis_db_holds_the_keys(lab):
    server = lab.redis("--requirepass", "sesame")
    pool = twemproxy_pool([f"{server.address}:1"], redis=True, redis_auth="sesame", redis_db=3)
    with lab.start(Twemproxy(lab.folder(), {"p": pool})).connect() as wire, server.connect() as own:
        for request in (("GET", "k"), ("AUTH", "wrong"), ("GET", "k"), ("AUTH", "sesame")):
            assert wire.call(*request) == own.call(*request)
        assert wire.call("SET", "k", "v") == "OK"
        assert isinstance(wire.call("SELECT", 1), Error)
        assert own.pipeline([("GET", "k"), ("SELECT", 3), ("GET", "k")]) == [None, "OK", b"v"]


def test_what_twemproxy_never_allowed_is_refused_without_a_disconnect(lab):
    pools = {
        "p": twemproxy_pool([f"{lab.redis().address}:1"], redis=True),
        "m": twemproxy_pool([f"{lab.memcached().address}:1"]),
    }
    proxy = lab.start(Twemproxy(lab.folder(), pools))
    with proxy.connect() as redis, proxy.connect("m") as memcached:
        redis.call("SET", "k", "v")
        for request in (["FLUSHALL"], ["FLUSHDB"], ["KEYS", "*"], ["SCAN", 0], ["RANDOMKEY"]):
            assert isinstance(redis.call(*request), Error)
        assert redis.call("GET", "k") == b"v"
        memcached.store("k", "v")
        assert b"ERROR" in memcached.ask("flush_all")
        assert memcached.fetch("k") == b"v"


@pytest.mark.workers
def test_client_connections_is_enforced_across_workers(lab):
    proxy = lab.sharded("redis", 1, workers=3, client_connections=2)
    first, second = (lab.keep(proxy.connect()) for _ in range(2))
    assert first.call("PING") == second.call("PING") == "PONG"
    with proxy.connect() as third:
        assert third.reply() == "ERR max number of clients reached"
        assert third.is_closed()
    first.close()
    wait_for(lambda: proxy.metric("client_connections") == 1)
    assert lab.keep(proxy.connect()).call("PING") == "PONG"
    assert proxy.metric("errors_total", reason="connection_limit") == 1


def test_a_socket_gets_its_mode_and_preconnect_opens_links_early(lab):
    path = lab.folder() / "s"
    servers = [f"{lab.redis().address}:1 a"]
    pools = {
        "lazy": twemproxy_pool(servers, redis=True, listen=f"{path} 0640"),
        "p": twemproxy_pool(servers, redis=True, preconnect=True, server_connections=3),
    }
    proxy = lab.start(Twemproxy(lab.folder(), pools))
    wait_for(lambda: proxy.stats()["p"]["a"]["server_connections"] == 3)
    assert proxy.stats()["lazy"]["a"]["server_connections"] == 0
    assert path.stat().st_mode & 0o777 == 0o640
    assert lab.keep(Wire(path)).call("GET", "k") is None
