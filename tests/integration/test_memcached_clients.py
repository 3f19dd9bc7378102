"""Real memcached clients with their default settings."""

import subprocess
from pathlib import Path

import pytest
from pymemcache.client.base import Client

from harness.process import HOST

SCRIPTS = Path(__file__).parent / "memcached_clients"


@pytest.fixture(params=[1, 2], ids=["plain", "copies"])
def proxy(request, lab):
    proxy = lab.sharded("memcached", copies=request.param)
    yield proxy
    assert all(proxy.metric("server_requests_total", server=f"s{i}") for i in range(3))
    assert proxy.metric("errors_total") == proxy.metric("server_errors_total") == 0


def test_pymemcache_works(lab, proxy):
    client = lab.keep(Client((HOST, proxy.port)))
    values = {f"key{i}": b"%d" % i for i in range(50)}
    client.set_many(values)
    assert client.get_many([*values, "absent"]) == values
    assert client.stats()[b"curr_items"] == 50 * proxy.config["pools"]["p"]["copies"]
    assert client.incr("key1", 5) == 6
    client.append("key1", "0")
    value, cas = client.gets("key1")
    assert value == b"60"
    assert [client.cas("key1", "new", cas) for _ in range(2)] == [True, False]
    client.delete_many(["key1", "key2"])
    assert client.get("key1") is None
    assert client.version().count(b".") == 2
    client.flush_all()
    assert client.get_many(values) == {}


@pytest.mark.heavy
@pytest.mark.parametrize(("program", "script"), [("php", "memcached.php"), ("ruby", "dalli.rb")])
def test_another_language_works(proxy, program, script):
    command = [program, SCRIPTS / script, HOST, str(proxy.port)]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (outcome.returncode, outcome.stdout) == (0, "ok"), outcome.stderr
