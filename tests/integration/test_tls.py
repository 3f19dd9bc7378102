"""TLS towards clients and towards servers."""

import random
import ssl

import pytest

from harness.certificates import Authority
from harness.cli import fail_to_reload, run, wait_for_log
from harness.process import HOST, Process, free_port, wait_for
from harness.proxy import pool
from harness.wire import Error


@pytest.fixture
def authority(lab):
    return Authority(lab.folder())


def tls_redis(lab, authority, hosts=f"IP:{HOST}"):
    """The TLS port of a server that wants a client certificate."""
    files, port = authority.issue("server", hosts), free_port()
    lab.redis(
        *("--tls-port", port, "--tls-ca-cert-file", authority.ca),
        *("--tls-cert-file", files["certificate"], "--tls-key-file", files["key"]),
    )
    return port


@pytest.mark.workers
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_large_values_and_pipelines_cross_tls_on_both_sides(lab, authority, version):
    files, address = authority.issue("proxy"), f"{HOST}:{tls_redis(lab, authority)}"
    settings = pool("redis", [address], tls=files, server_tls=files | {"ca": authority.ca})
    proxy = lab.proxy({"p": settings}, workers=2)
    context = authority.context()
    context.maximum_version = version
    wire, subscriber = (lab.keep(authority.connect(proxy.port, context)) for _ in range(2))
    value = random.Random(1).randbytes(5_000_000)
    assert wire.pipeline([("SET", "k", value), ("GET", "k")]) == ["OK", value]
    assert wire.pipeline([("INCR", "n")] * 5000) == list(range(1, 5001))
    subscriber.call("SUBSCRIBE", "c")
    assert wire.call("PUBLISH", "c", value) == 1
    assert subscriber.reply()[2] == value
    assert wire.call("QUIT") == "OK"
    assert wire.is_closed()


def test_redis_cli_connects_with_a_client_certificate(lab, authority):
    proxy = lab.sharded("redis", 1, tls=authority.issue("proxy") | {"client_ca": authority.ca})
    own = authority.issue("client")
    flags = ["--tls", "--cacert", authority.ca, "--cert", own["certificate"], "--key", own["key"]]
    assert run("-p", proxy.port, *flags, "INCR", "n", program="redis-cli").stdout == "1\n"
    for identity in (None, Authority(lab.folder()).issue("stranger")):
        with (
            pytest.raises(OSError),
            authority.connect(proxy.port, authority.context(identity)) as w,
        ):
            w.call("INCR", "n")
    assert proxy.servers[0].call("GET", "n") == b"1"


def test_a_proxy_header_tls_and_a_shared_address_combine(lab, authority):
    door = {"tls": authority.issue("proxy"), "proxy_protocol": True}
    door["listen"] = f"{HOST}:{free_port()}"
    proxy = lab.proxy({n: pool(n, [getattr(lab, n)()], **door) for n in ("redis", "memcached")})
    header = b"PROXY TCP4 192.0.2.7 192.0.2.1 4567 1\r\n"
    redis, memcached = (lab.keep(authority.connect(proxy.port, preamble=header)) for _ in range(2))
    assert b"addr=192.0.2.7:4567" in redis.call("CLIENT", "INFO")
    assert memcached.store("k", "v") == b"STORED\r\n"


def test_plain_text_old_versions_and_silence_are_turned_away(lab, authority):
    proxy = lab.sharded("redis", 1, tls=authority.issue("proxy"))
    silent, plain = (lab.keep(proxy.connect()) for _ in range(2))
    plain.send("SET k v\r\n")
    wait_for_log(proxy, "TLS: wrong version number")
    old = ["-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0", "-connect", f"{HOST}:{proxy.port}"]
    assert run("s_client", *old, program="openssl", input="").returncode != 0
    wait_for_log(proxy, "TLS: unsupported protocol")
    assert silent.is_closed()
    assert proxy.servers[0].call("DBSIZE") == 0


def test_a_reload_renews_the_certificate_and_keeps_clients(lab, authority):
    proxy = lab.sharded("redis", 1, tls=authority.issue("proxy"))
    before = lab.keep(authority.connect(proxy.port))
    authority.issue("proxy")
    proxy.reload()
    after = lab.keep(authority.connect(proxy.port))
    assert before.socket.getpeercert(True) != after.socket.getpeercert(True)
    proxy.config["pools"]["p"]["tls"]["key"] = authority.issue("other")["key"]
    proxy.save()
    fail_to_reload(proxy)
    later = lab.keep(authority.connect(proxy.port))
    assert [wire.call("INCR", "n") for wire in (before, after, later)] == [1, 2, 3]


def test_a_servers_certificate_and_host_name_are_verified(lab, authority):
    port = tls_redis(lab, authority, "DNS:localhost")
    own = authority.issue("proxy")
    trusting = own | {"ca": authority.ca}
    proxy = lab.proxy(
        {
            "good": pool("redis", [f"localhost:{port}"], server_tls=trusting),
            "address": pool("redis", [f"{HOST}:{port}"], server_tls=trusting),
            "name": pool("redis", [f"localhost:{tls_redis(lab, authority)}"], server_tls=trusting),
            "authority": pool("redis", [f"localhost:{port}"], server_tls=own),
        }
    )
    good, *bad = (lab.keep(proxy.connect(name)) for name in proxy.config["pools"])
    assert all(isinstance(wire.call("INCR", "n"), Error) for wire in bad)
    assert good.call("INCR", "n") == 1
    for cause in ("IP address mismatch", "hostname mismatch", "self-signed certificate"):
        wait_for_log(proxy, cause)
    proxy.config["pools"]["authority"]["server_tls"] = trusting
    proxy.reload()
    wait_for(lambda: bad[-1].call("GET", "n") == b"1")


def test_memcached_servers_are_reached_over_tls(lab, authority):
    files, port = authority.issue("server"), free_port()
    options = f"ssl_chain_cert={files['certificate']},ssl_key={files['key']}"
    command = ["memcached", "-u", "root", "-U", 0, "-Z", "-o", options, "-l", HOST, "-p", port]
    lab.start(Process(command, lab.folder() / "log"))
    proxy = lab.proxy({"p": pool("memcached", [f"{HOST}:{port}"], server_tls={"ca": authority.ca})})
    wire = lab.keep(proxy.connect())
    wait_for(lambda: wire.store("k", "v" * 100_000) == b"STORED\r\n")
    assert wire.fetch("k") == b"v" * 100_000
