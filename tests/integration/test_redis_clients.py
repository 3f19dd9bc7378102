"""Real clients with their default settings. Each program in clients/ checks its own replies."""

import subprocess
import sys
from pathlib import Path

import pytest
import redis

from harness.process import HOST
from harness.wire import command

pytestmark = pytest.mark.heavy

CLIENTS = Path(__file__).parent / "clients"
INTERPRETERS = {".py": sys.executable, ".js": "node", ".php": "php", ".rb": "ruby"}


def run(*words, feed=b""):
    done = subprocess.run(list(map(str, words)), input=feed, capture_output=True, timeout=90)
    assert (done.returncode, done.stderr.decode()) == (0, ""), done.stdout.decode()
    return done.stdout.decode()


@pytest.mark.parametrize("program", sorted(CLIENTS.glob("with_*")), ids=lambda path: path.stem)
def test_a_client_library_works_unchanged(lab, program):
    proxy = lab.sharded("redis")
    run(INTERPRETERS[program.suffix], program, proxy.port)
    assert all(server.call("DBSIZE") > 0 for server in proxy.servers)


def test_redis_pys_pipeline_may_span_shards_when_transactions_are_split(lab):
    proxy = lab.sharded("redis", cross_shard_transactions="split")
    values = {f"key{i}": i for i in range(20)}
    with redis.Redis(HOST, proxy.port) as client:
        pipeline = client.pipeline().mset(values)
        for key in values:
            pipeline.expire(key, 100)
        assert pipeline.execute() == [True] * 21


def test_redis_cli_loads_in_bulk_and_scans(lab):
    proxy = lab.sharded("redis")
    cli = ["redis-cli", "-h", HOST, "-p", proxy.port]
    load = b"".join(command("SET", f"key{i}", i) for i in range(50_000))
    assert "errors: 0, replies: 50000" in run(*cli, "--pipe", feed=load)
    assert len(set(run(*cli, "--scan").split())) == 50_000
    assert run(*cli, "-3", "MGET", "key1", "key2", "key3").split() == ["1", "2", "3"]


def test_redis_benchmark_runs_its_whole_suite(lab):
    proxy = lab.sharded("redis")
    report = run("redis-benchmark", "-h", HOST, "-p", proxy.port, "-n", 300, "-r", 1000, "--csv")
    assert '"PING_INLINE"' in report and '"MSET (10 keys)"' in report
    assert proxy.metric("errors_total") == 0
