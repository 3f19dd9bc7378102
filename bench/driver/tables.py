"""Medians and ratios as Markdown tables, padded so that they read well in a terminal too."""

from collections.abc import Sequence

from .results import SUBJECT, CaseResult, Report, Sample

FIGURES = {
    "rps": "Requests/s",
    "cpu_us": "CPU µs/req",
    "cpu_percent": "CPU %",
    "p50_us": "p50 µs",
    "p99_us": "p99 µs",
    "max_us": "Worst µs",
    "action_ms": "Action ms",
}
RATIOS = {"cpu_us": "CPU", "rps": "Throughput", "p50_us": "p50", "p99_us": "p99"}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def figures_header() -> str:
    return _header(["Case", "Proxy", *FIGURES.values()])


def figures_rows(case: CaseResult) -> list[str]:
    rows = [
        [case.name, proxy, *(number(median[name]) if name in median else "" for name in FIGURES)]
        for proxy, median in case.medians().items()
    ]
    rows += [[case.name, proxy, "failed", *[""] * (len(FIGURES) - 1)] for proxy in case.failures]
    return [_row(cells) for cells in rows]


def ratios(report: Report) -> str:
    """How many times better than each peer ringmux is. Empty if there is nothing to compare."""
    rows = []
    for case in report.cases:
        peers = case.medians()
        ours = peers.pop(SUBJECT, {})
        for peer, theirs in peers.items():
            if "rps" in ours:
                rows.append(_row([case.name, peer, *(_ratio(n, ours, theirs) for n in RATIOS)]))
    caption = f"How many times better {SUBJECT} is; below 1, the peer wins.\n"
    return "\n".join([caption, _header(["Case", "Peer", *RATIOS.values()]), *rows]) if rows else ""


def caption(report: Report) -> str:
    return f"Medians of {report.rounds} rounds of {report.seconds} s on {report.machine}.\n"


def markdown(report: Report) -> str:
    rows = [row for case in report.cases for row in figures_rows(case)]
    return "\n".join([caption(report), figures_header(), *rows, "", ratios(report)])


def _ratio(name: str, ours: Sample, theirs: Sample) -> str:
    return number(ours[name] / theirs[name] if name == "rps" else theirs[name] / ours[name])


def _header(titles: Sequence[str]) -> str:
    return _row(titles) + "\n" + _row(["-" * 19, "-" * 15, *["-" * 9 + ":"] * (len(titles) - 2)])


def _row(cells: Sequence[str]) -> str:
    padded = [cells[0].ljust(19), cells[1].ljust(15), *(cell.rjust(10) for cell in cells[2:])]
    return "| " + " | ".join(padded) + " |"
