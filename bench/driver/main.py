"""Measures ringmux beside its peers, in front of real servers on loopback.

The proxy has the first core to itself. The servers and the load share the last.
"""

import argparse
import os
import platform
import re
import resource
import signal
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

from . import results, tables
from .cases import SUITES
from .measure import Bench
from .processes import CORES, LOAD_CORE
from .proxies import Direct, MemcachedProxy, Predixy, Proxy, Ringmux, Twemproxy

ROOT = Path(__file__).resolve().parents[2]


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    suite = SUITES[options.suite]
    cases = [c for c in suite.cases if any(fnmatch(c.name, p) for p in options.cases or ["*"])]
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0
    if not cases:
        parser.error(f"no such case in the suite {options.suite}; see --list")

    proxies = _proxies(options)
    if unknown := set(options.proxies or []) - proxies.keys():
        parser.error(f"no proxy {', '.join(unknown)}; there are {', '.join(proxies)}")
    if not (options.ringmux and options.load):
        _build()
    bench = Bench(
        options.load or ROOT / "build/bench/ringmux-load",
        [proxies[name] for name in options.proxies or proxies],
        options.rounds or suite.rounds,
        options.seconds or suite.seconds,
    )
    _prepare_process()

    report = results.Report(_machine(), bench.rounds, bench.seconds)
    print(tables.caption(report), tables.figures_header(), sep="\n")
    for case in cases:
        result = bench.measure(case)
        report.cases.append(result)
        for row in tables.figures_rows(result):
            print(row, flush=True)
        for proxy, failure in result.failures.items():
            print(f"{case.name}, {proxy}: {failure}", file=sys.stderr)
        if options.json:
            results.save(report, options.json)
    print("", tables.ratios(report), sep="\n")
    return int(any(results.SUBJECT in case.failures for case in report.cases))


def _parser() -> argparse.ArgumentParser:
    def words(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("suite", nargs="?", choices=SUITES, default="headline")
    add("--list", action="store_true", help="only name the cases")
    add("-c", "--cases", type=words, help="names or shell patterns, separated by commas")
    add("-p", "--proxies", type=words, help="names, separated by commas; by default all")
    add("-r", "--rounds", type=int, help="runs of each proxy in each case")
    add("-s", "--seconds", type=float, help="length of one run")
    add("--json", type=Path, help="save every round's figures here, for bench/chart")
    add("--ringmux", type=Path, help="the program to measure, instead of build/ringmux")
    add("--load", type=Path, help="the load generator; with --ringmux, nothing is built")
    add("--predixy", type=Path, help="adds Predixy")
    add("--memcached-proxy", type=Path, help="adds a memcached built with --enable-proxy")
    add("--routelib", default="routelib", help="its routelib.lua, instead of the built-in one")
    return parser


def _proxies(options: argparse.Namespace) -> dict[str, Proxy]:
    proxies = [Ringmux(options.ringmux or ROOT / "build/ringmux"), Twemproxy(), Direct()]
    if options.predixy:
        proxies.append(Predixy(options.predixy))
    if options.memcached_proxy:
        proxies.append(MemcachedProxy(options.memcached_proxy, options.routelib))
    return {proxy.name: proxy for proxy in proxies}


def _build() -> None:
    for command in (
        "scripts/install build bundled test",
        "cmake --preset release --log-level=WARNING -DRINGMUX_TESTS=ON",
        "cmake --build --preset release --target ringmux ringmux-load",
    ):
        subprocess.run(command.split(), cwd=ROOT, check=True, stdout=sys.stderr)


def _prepare_process() -> None:
    """Sets what the children inherit, and makes SIGTERM unwind the blocks that stop them."""
    os.sched_setaffinity(0, {LOAD_CORE})
    os.environ["PATH"] += ":/usr/sbin"  # Where Debian keeps nutcracker.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{len(CORES)} cores of {processor}, Linux {platform.release()}"
