"""Servers' host names. The proxy gets a hosts file of its own, and no way to ask DNS."""

import os

import pytest

from harness.dialects import DONE, in_both_protocols
from harness.process import wait_for
from harness.proxy import pool
from harness.relay import Relay
from harness.wire import Error

IN_PRIVATE = """
mount --bind "$0/hosts" /etc/hosts
mount --bind "$0/host.conf" /etc/host.conf
mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf
exec "$@"
"""


@pytest.fixture
def hosts(lab):
    return lab.folder() / "hosts"


def start(lab, hosts, protocol, addresses, **settings):
    hosts.with_name("nsswitch.conf").write_text("hosts: files\n")
    hosts.with_name("host.conf").write_text("multi on\n")
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-ec", IN_PRIVATE, hosts.parent]
    return lab.proxy({"p": pool(protocol, addresses, **settings)}, wrapper=wrapper)


def test_localhost_is_a_name_like_any_other(lab):
    server = lab.redis()
    proxy = lab.proxy({"p": pool("redis", [f"localhost:{server.port}"])})
    assert lab.keep(proxy.connect()).call("SET", "key", 1) == DONE


@pytest.mark.heavy
def test_each_address_of_a_name_is_tried(lab, hosts):
    server = lab.redis()
    hosts.write_text("::1 cache\n127.0.0.3 cache\n127.0.0.1 cache\n")
    proxy = start(lab, hosts, "redis", [f"cache:{server.port}"])
    assert lab.keep(proxy.connect()).call("SET", "key", 1) == DONE


@pytest.mark.heavy
@in_both_protocols
def test_a_name_that_does_not_resolve_fails_only_its_requests_until_it_does(lab, hosts, dialect):
    port = getattr(lab, dialect.protocol)().port
    hosts.touch()
    proxy = start(lab, hosts, dialect.protocol, [f"a:{port}", f"b:{port}"], on_failure="error")
    keys = [proxy.key_on("s0"), proxy.key_on("s1")]
    wire = lab.keep(dialect.connect(proxy))
    for outcome in dialect.read_many(wire.send(dialect.get_many(keys)), keys):
        assert isinstance(outcome, Error)
        assert "Name or service not known" in outcome
    hosts.write_text("127.0.0.1 a\n")
    wait_for(lambda: dialect.ask(wire, dialect.set(keys[0], b"v")) == DONE)
    assert f"(b:{port})" in dialect.ask(wire, dialect.set(keys[1], b"v"))


@pytest.mark.heavy
@pytest.mark.parametrize("old_server", ["dies", "lives"])
def test_a_name_is_followed_to_its_new_address(lab, hosts, old_server):
    old, new = lab.redis(), lab.redis()
    new.call("SET", "who", "new")
    lab.start(Relay(new, host="127.0.0.2", port=old.port))
    hosts.write_text("127.0.0.1 cache\n")
    proxy = start(lab, hosts, "redis", [f"cache:{old.port}"])
    wire = lab.keep(proxy.connect())
    assert wire.call("SET", "who", "old") == DONE
    hosts.write_text("127.0.0.2 cache\n")
    if old_server == "dies":
        old.kill()
    wait_for(lambda: wire.call("GET", "who") == b"new", timeout=5 if old_server == "dies" else 25)


@pytest.mark.heavy
def test_a_lookup_that_hangs_holds_up_neither_other_servers_nor_the_exit(lab, hosts):
    server = lab.redis()
    # Opening a pipe that has no writer blocks, as a lookup does when no name server answers.
    os.mkfifo(hosts)
    proxy = start(lab, hosts, "redis", [f"cache:{server.port}", server])
    wire = lab.keep(proxy.connect())
    assert "its name is not resolved yet" in wire.call("GET", proxy.key_on("s0"))
    assert wire.call("SET", proxy.key_on("s1"), 1) == DONE
