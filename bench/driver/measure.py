"""Takes one case's measurements, alternating the proxies so that drift falls on all alike."""

import json
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from . import servers
from .cases import Case
from .processes import CORES, BenchError, ask, serving
from .proxies import Direct, Proxy, Ringmux, Site
from .results import CaseResult, Sample


@dataclass(frozen=True)
class Bench:
    generator: Path
    proxies: list[Proxy]
    rounds: int
    seconds: float

    def measure(self, case: Case) -> CaseResult:
        result = CaseResult(case.name)
        proxies = self._contenders(case)
        with tempfile.TemporaryDirectory() as name, servers.running(case, Path(name)) as ports:
            if case.saturation and proxies:
                peers = [p for p in proxies if not isinstance(p, Ringmux)] or proxies
                best = max(self._sample(p, Site(case, Path(name), ports))["rps"] for p in peers)
                case = replace(case, load=replace(case.load, rate=round(best * case.saturation)))
            for _ in range(self.rounds):
                for proxy in [p for p in proxies if p.name not in result.failures]:
                    try:
                        sample = self._sample(proxy, Site(case, Path(name), ports))
                        result.samples.setdefault(proxy.name, []).append(sample)
                    except (BenchError, OSError) as error:
                        result.samples.pop(proxy.name, None)
                        result.failures[proxy.name] = str(error).strip()
                proxies = proxies[1:] + proxies[:1]
        return result

    def _contenders(self, case: Case) -> list[Proxy]:
        able = [proxy for proxy in self.proxies if proxy.supports(case)]
        if all(isinstance(proxy, Ringmux | Direct) for proxy in able):
            return able
        return [proxy for proxy in able if not isinstance(proxy, Direct)]

    def _sample(self, proxy: Proxy, site: Site) -> Sample:
        """Runs the load once, on a fresh proxy and empty servers."""
        case = site.case
        servers.empty(case, site.server_ports)
        command = proxy.command(site)
        began = time.perf_counter()
        with serving(command, site.port, CORES[: case.workers]) as pid:
            timed: Sample = {}
            if case.action == "start":
                ask(site.port, "get key")
                timed["action_ms"] = _milliseconds_since(began)
            with self._start_load(site, pid) as load:
                assert load.stdout and load.stderr
                if load.stdout.readline() and case.action in ("reload", "scrape"):
                    timed["action_ms"] = _time_action(proxy, site, pid)
                output, errors = load.stdout.read(), load.stderr.read()
            if load.returncode != 0:
                raise BenchError(errors)
        return _figures(json.loads(output)) | timed

    def _start_load(self, site: Site, pid: int) -> subprocess.Popen[str]:
        options = asdict(site.case.load) | {"port": site.port, "watch": pid}
        options |= {"seconds": self.seconds, "warmup": min(0.2, self.seconds / 3)}
        flags = [f"--{name}={value}" for name, value in options.items()]
        pipe = subprocess.PIPE
        return subprocess.Popen([str(self.generator), *flags], stdout=pipe, stderr=pipe, text=True)


def _time_action(proxy: Proxy, site: Site, pid: int) -> float:
    began = time.perf_counter()
    if isinstance(proxy, Ringmux) and site.case.action == "reload":
        proxy.reload(site, pid)
    else:
        proxy.scrape(site)
    return _milliseconds_since(began)


def _milliseconds_since(began: float) -> float:
    return (time.perf_counter() - began) * 1000


def _figures(raw: dict[str, float]) -> Sample:
    figures = {"cpu_percent": 100 * raw["cpu_seconds"] / raw["seconds"]}
    if requests := raw["requests"]:
        figures["rps"] = requests / raw["seconds"]
        figures["cpu_us"] = 1e6 * raw["cpu_seconds"] / requests
        figures |= {name: raw[name] for name in ("p50_us", "p99_us", "max_us")}
    return figures
