"""Metrics, Prometheus, the dashboard, the alerts and the status page."""

import json
import re
import urllib.parse
import urllib.request

import pytest
import yaml

from harness.browser import Browser
from harness.cli import run
from harness.counting import Counting
from harness.process import HOST, Process, free_port, wait_for
from harness.proxy import ROOT, pool
from harness.wire import command


@pytest.mark.workers
def test_redis_figures_add_up_over_the_workers(lab):
    proxy = lab.sharded("redis", 2, workers=2)
    a, b = proxy.key_on("s0"), proxy.key_on("s1")
    requests = [("SET", a, 1), ("GET", a), ("GET", b), ("MGET", a, b), ("RENAME", a, b), ("NO",)]
    sent = received = 0
    for _ in range(4):
        wire = lab.keep(proxy.connect())
        for request in requests:
            sent += len(command(*request))
            received += len(wire.send(command(*request)).raw_reply())
    expected = {
        "requests_total": 24,
        "request_duration_seconds_count": 24,
        "hits_total": 8,
        "misses_total": 8,
        "errors_total": 8,
        "cross_shard_rejections_total": 4,
        "fragments_total": 8,
        "client_connections": 4,
        "client_received_bytes_total": sent,
        "client_sent_bytes_total": received,
        "server_requests_total": 20,
        "server_replies_total": 20,
        "server_queue_depth": 0,
        "server_up": 2,
        "server_ring_share_ratio": pytest.approx(1),
    }
    assert {name: proxy.metric(name, pool="p") for name in expected} == expected
    assert proxy.metric("requests_total", command="get") == 8
    assert proxy.metric("requests_total", command="other") == 4
    assert proxy.metric("errors_total", reason="unknown_command") == 4
    assert proxy.metric("server_requests_total", server="s0") == 12


def test_memcached_hits_and_misses_count_keys(lab):
    proxy = lab.sharded("memcached", 2)
    wire = lab.keep(proxy.connect())
    wire.store("a", "v")
    for request in ("get a", "get b", "get a b c d", "mg a v", "mg b v"):
        wire.ask(request)
    assert [proxy.metric(f"{name}_total") for name in ("requests", "hits", "misses")] == [6, 3, 5]


def test_a_dead_server_shows_in_the_metrics_and_not_in_readiness(lab):
    proxy = lab.sharded("redis", 2, timeout=300)
    wire, key = lab.keep(proxy.connect()), proxy.key_on("s0")
    wire.call("GET", key)
    proxy.servers[0].freeze()
    wire.call("GET", key)
    assert proxy.metric("errors_total", reason="timeout") == 1
    assert proxy.metric("server_timeouts_total", server="s0") >= 1
    proxy.servers[0].kill()
    wait_for(lambda: proxy.metric("server_up", server="s0") == 0)
    assert proxy.http("/readyz") == "serving\n"


def test_the_metrics_page_lists_every_metric_and_no_other(lab):
    served = re.findall(r"^# TYPE (\w+)", lab.sharded("redis", 1).http("/metrics"), re.M)
    page = (ROOT / "docs/metrics.md").read_text()
    assert set(re.findall(r"`((?:ringmux|process)_\w+)", page)) == set(served)


@pytest.mark.heavy
def test_promtool_passes_the_metrics_the_configs_and_the_alerts(lab):
    proxy = lab.proxy({'odd "name"\\': pool("redis", [lab.redis()])})
    lab.keep(proxy.connect()).pipeline([("GET", "k"), ('NO"\n',), ("CONFIG", "GET", "save")])
    for outcome in (
        run("check", "metrics", program="promtool", input=proxy.http("/metrics")),
        run("check", "config", ROOT / "conf/prometheus.yml", program="promtool"),
        run("test", "rules", ROOT / "conf/alerts_test.yml", program="promtool"),
    ):
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr


def start_prometheus(lab, proxy):
    """Returns a function that asks its API."""
    folder, address = lab.folder(), f"{HOST}:{free_port()}"
    config = yaml.safe_load((ROOT / "conf/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(ROOT / "conf" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [proxy.config["admin"]]}]
    (folder / "config").write_text(yaml.safe_dump(config))
    flags = [f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data"]
    lab.start(Process(["prometheus", f"--web.listen-address={address}", *flags], folder / "log"))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, **params):
        with opener.open(
            f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(params)}"
        ) as page:
            return json.load(page)["data"]

    return ask


@pytest.mark.heavy
def test_prometheus_gives_a_figure_for_every_dashboard_query(lab):
    proxy = lab.sharded("redis", 2)
    ask = start_prometheus(lab, proxy)
    wire = lab.keep(proxy.connect())
    dashboard = json.loads((ROOT / "conf/grafana-dashboard.json").read_text())
    queries = [t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", [])]
    assert len(queries) >= 20

    def has_figures(query):
        wire.pipeline([("SET", "k", "v"), ("GET", "k"), ("GET", "absent")])
        query = re.sub(r"\$instance|\$pool", ".*", query).replace("$__rate_interval", "1m")
        return any(row["value"][1] != "NaN" for row in ask("query", query=query)["result"])

    for query in queries:
        wait_for(lambda query=query: has_figures(query), timeout=40, every=0.1)
    for variable in dashboard["templating"]["list"]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert ask(f"label/{label}/values", **{"match[]": metric})
    proxy.servers[0].kill()
    wait_for(lambda: any(a["labels"].get("server") == "s0" for a in ask("alerts")["alerts"]), 20)


@pytest.mark.heavy
def test_the_status_page_draws_live_figures_and_keeps_names_as_text(lab):
    markup = "<img src=x onerror=document.title='broken'>"
    servers = [lab.redis(), lab.redis()]
    proxy = lab.proxy({markup: pool("redis", servers, hot_keys=True)})
    browser = lab.start(Browser(lab.folder()))
    browser.open(f"http://{proxy.config['admin']}/")
    with Counting(proxy, [markup]):
        wait_for(lambda: markup in browser.texts(".hot-keys code"), timeout=40, every=0.1)
        wait_for(lambda: "100.0%" in browser.texts("figure b"), every=0.1)
        rate, _, p50, p99, errors = browser.texts("figure b")
    assert re.fullmatch(r"[1-9][\d.]*K? [\d.]+ .s [\d.]+ .s 0", f"{rate} {p50} {p99} {errors}")
    assert browser.texts("h2") == [markup]
    assert browser.texts("img") == []
    fetched = browser.evaluate("performance.getEntriesByType('resource').map(e => e.name)")
    assert set(fetched) == {f"http://{proxy.config['admin']}/status.json"}
    servers[0].kill()
    wait_for(lambda: browser.texts(".servers .state") == ["down", "up"], every=0.1)
    proxy.close()
    wait_for(lambda: browser.texts("#phase") == ["unreachable"], every=0.1)
