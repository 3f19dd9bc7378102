"""A run's figures, and their form as JSON."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

# One round's figures by name: rps, cpu_us (per request), cpu_percent, p50_us, p99_us, max_us, and
# action_ms. An idle case has only cpu_percent.
Sample = dict[str, float]

SUBJECT = "ringmux"


@dataclass
class CaseResult:
    name: str
    samples: dict[str, list[Sample]] = field(default_factory=dict)  # By proxy.
    failures: dict[str, str] = field(default_factory=dict)  # By proxy.

    def medians(self) -> dict[str, Sample]:
        return {
            proxy: {name: statistics.median(s[name] for s in samples) for name in samples[0]}
            for proxy, samples in self.samples.items()
        }


@dataclass
class Report:
    machine: str
    rounds: int
    seconds: float
    cases: list[CaseResult] = field(default_factory=list)


def save(report: Report, path: Path) -> None:
    path.write_text(json.dumps(asdict(report), indent=1) + "\n")


def load(path: Path) -> Report:
    fields = json.loads(path.read_text())
    return Report(**fields | {"cases": [CaseResult(**case) for case in fields["cases"]]})
