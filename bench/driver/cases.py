"""What is measured: one row per case, grouped in suites."""

from dataclasses import dataclass, field, replace
from typing import Literal


@dataclass(frozen=True)
class Load:
    """The traffic. Each field is the ringmux-load option of the same name."""

    dialect: str = "resp2"
    connections: int = 50
    depth: int = 1
    shape: str = "get"
    size: int = 100
    width: int = 1
    writes: float = 0.1
    misses: float = 0
    rate: float = 0
    reconnect: bool = False
    tls: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    load: Load
    servers: int = 4
    ports: int = 1  # Per memcached server, so that a few processes can stand for a large pool.
    workers: int = 1
    cluster: bool = False
    pool: dict[str, object] = field(default_factory=dict)  # Further keys for ringmux's pool.
    saturation: float = 0  # Sets the load's rate to this share of the best peer's throughput.
    action: Literal["start", "reload", "scrape"] | None = None  # Timed beside the traffic.

    @property
    def redis(self) -> bool:
        return self.load.dialect.startswith("resp")

    @property
    def features(self) -> set[str]:
        """What a proxy must offer to take part."""
        flags = {"tls": self.load.tls, "workers": self.workers > 1, "cluster": self.cluster}
        wanted = {self.load.dialect, self.load.shape, *self.pool}
        wanted |= {name for name, is_set in flags.items() if is_set}
        return wanted | {self.action} if self.action else wanted


@dataclass(frozen=True)
class Suite:
    cases: list[Case]
    rounds: int
    seconds: float


def in_both_protocols(*cases: Case) -> list[Case]:
    return [
        replace(case, name=f"{dialect}-{case.name}", load=replace(case.load, dialect=dialect))
        for dialect in ("resp2", "text")
        for case in cases
    ]


PIPELINED = Load(depth=16)
TRICKLE = Load("text", connections=8, rate=2000)

HEADLINE = in_both_protocols(
    Case("50x16", PIPELINED),
    Case("8x128", Load(connections=8, depth=128)),
    Case("50x1-50keys", Load(width=50)),
    Case("50x1", Load()),
    Case("500x1", Load(connections=500)),
    Case("16x1-100kb", Load(connections=16, size=100_000)),
)

LATENCY = in_both_protocols(
    Case("1x1", Load(connections=1)),
    Case("8x1", Load(connections=8)),
    Case("rate-10%", Load(), saturation=0.1),
    Case("rate-50%", Load(), saturation=0.5),
)

WIDE = [
    *(Case(d, Load(d, depth=16)) for d in ("resp2", "resp3", "text", "meta", "binary")),
    *in_both_protocols(
        Case("misses", Load(depth=16, misses=0.9)),
        Case("writes", Load(depth=16, writes=0.9)),
        Case("10b", Load(depth=16, size=10)),
        Case("4kb", Load(depth=4, size=4000)),
        Case("1mb", Load(connections=4, size=1_000_000)),
        Case("get-2", Load(depth=4, width=2, writes=0)),
        Case("get-1000", Load(connections=4, width=1000, writes=0)),
        Case("reconnect", Load(connections=16, reconnect=True)),
    ),
    Case("50mb", Load(connections=1, size=50_000_000, writes=0.5)),
    Case("mget-100000", Load(connections=1, width=100_000, size=10, writes=0)),
    *(
        Case(f"{shape}-{width}", Load(connections=connections, shape=shape, width=width, size=10))
        for shape in ("mset", "del")
        for width, connections in ((2, 50), (1000, 4), (100_000, 1))
    ),
    Case("lrange-100", Load(shape="lrange", width=100, size=10)),
    Case("lrange-1000000", Load(connections=1, shape="lrange", width=1_000_000, size=10)),
    Case("transaction", Load(depth=4, shape="transaction")),
    Case("script", Load(depth=16, shape="script")),
    Case("blpop", Load(shape="blpop")),
    Case("publish-100", Load(connections=1, shape="publish", width=100)),
    Case("scan", Load(connections=8, shape="scan", width=100)),
    Case("fnv1a_64", PIPELINED, pool={"hash": "fnv1a_64"}),
    Case("tls", Load(depth=16, tls=True)),
    Case("tls-100kb", Load(connections=16, size=100_000, tls=True)),
    Case("hot-keys", PIPELINED, pool={"hot_keys": True}),
    Case("cluster", PIPELINED, cluster=True),
    Case("copies", Load("text", depth=16), pool={"copies": 2}),
    Case("16-servers", PIPELINED, servers=16),
    Case("256-servers", PIPELINED, servers=256),
    Case("2-workers", PIPELINED, workers=2),
    Case("10000-connections", Load(connections=10_000)),
    Case("idle", Load(depth=0)),
    Case("start-1000-servers", TRICKLE, ports=250, action="start"),
    Case("reload-1000-servers", TRICKLE, ports=250, action="reload"),
    Case("scrape-1000-servers", TRICKLE, ports=250, action="scrape"),
]

SUITES = {
    "headline": Suite(HEADLINE, rounds=5, seconds=1.3),
    "latency": Suite(LATENCY, rounds=5, seconds=1.1),
    "wide": Suite(WIDE, rounds=3, seconds=0.3),
}
