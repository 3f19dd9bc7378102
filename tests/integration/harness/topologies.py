"""Redis with replicas, under Sentinel, and as a cluster."""

import binascii
import itertools

from .process import HOST, free_port, wait_for
from .proxy import pool
from .servers import Redis

SLOTS = 16384
QUICK_SYNC = ("--repl-diskless-sync-delay", 0)


def info(server, section):
    lines = server.call("INFO", section).decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def wait_in_sync(replica):
    wait_for(lambda: info(replica, "replication").get("master_link_status") == "up", timeout=30)


def replica_of(lab, primary):
    replica = lab.redis(*QUICK_SYNC, "--replicaof", HOST, primary.port)
    wait_in_sync(replica)
    return replica


class Sentinel(Redis):
    def __init__(self, folder, primaries, quorum=1, password=None, settings=()):
        super().__init__(folder)
        self.password = password
        lines = [f"bind {HOST}", f"port {self.port}", f"dir {folder}", *settings]
        lines += [f"requirepass {password}"] if password else []
        for i, primary in enumerate(primaries):
            lines += [
                f"sentinel monitor m{i} {HOST} {primary.port} {quorum}",
                f"sentinel down-after-milliseconds m{i} 1500",
                f"sentinel failover-timeout m{i} 3000",
            ]
        (folder / "sentinel.conf").write_text("\n".join(lines))
        self.command = [self.command[0], str(folder / "sentinel.conf"), "--sentinel"]

    def connect(self):
        wire = super().connect()
        if self.password:
            wire.call("AUTH", self.password)
        return wire


def sentinel_pool(sentinels, count, **settings):
    return pool("redis", sentinels=[sentinel.address for sentinel in sentinels], **settings) | {
        "servers": [{"name": f"s{i}", "sentinel_master": f"m{i}"} for i in range(count)]
    }


def slot_of(key):
    """Of a key without a hash tag."""
    return binascii.crc_hqx(key.encode(), 0) % SLOTS


class Cluster:
    """Primaries that share the slots evenly, in order."""

    def __init__(self, lab, count=3, options=()):
        self.lab = lab
        self.options = options
        self.nodes = []
        self.primaries = [self.add_node() for _ in range(count)]
        for i, node in enumerate(self.primaries):
            node.call("CLUSTER", "ADDSLOTSRANGE", i * SLOTS // count, (i + 1) * SLOTS // count - 1)
        self.wait_until_agreed()

    def add_node(self):
        bus = free_port()
        node = self.lab.redis(
            *("--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", 2000),
            *QUICK_SYNC,
            *self.options,
        )
        node.id = node.call("CLUSTER", "MYID").decode()
        node.call("CLUSTER", "SET-CONFIG-EPOCH", len(self.nodes) + 1)
        for other in self.nodes:
            other.call("CLUSTER", "MEET", HOST, node.port, bus)
        self.nodes.append(node)
        return node

    def add_replica(self, primary):
        node = self.add_node()
        wait_for(lambda: node.call("CLUSTER", "REPLICATE", primary.id) == "OK", timeout=30)
        wait_in_sync(node)
        wait_for(
            lambda: all(b"slave" in n.call("CLUSTER", "NODES") for n in self.nodes), timeout=30
        )
        return node

    def wait_until_agreed(self):
        def agrees(node):
            listed = node.call("CLUSTER", "NODES").decode()
            knows_all = all(other.id in listed for other in self.nodes)
            return knows_all and b"cluster_state:ok" in node.call("CLUSTER", "INFO")

        wait_for(lambda: all(map(agrees, self.nodes)), timeout=30, every=0.05)

    def keys_on(self, index, count=1, prefix="key"):
        """By the slots that the primaries started with."""
        share = len(self.primaries)
        slots = range(index * SLOTS // share, (index + 1) * SLOTS // share)
        keys = (f"{prefix}{i}" for i in itertools.count())
        return list(itertools.islice((key for key in keys if slot_of(key) in slots), count))

    def pool(self, **settings):
        return pool("redis", cluster=[self.primaries[0].address], **settings)


def start_topology(lab, topology, **settings):
    """A proxy whose one pool has three shards."""
    if topology == "cluster":
        cluster = Cluster(lab)
        servers, config = cluster.primaries, cluster.pool(**settings)
    else:
        servers = [lab.redis(*QUICK_SYNC) for _ in range(3)]
        config = pool("redis", servers, **settings)
    if topology == "replicas":
        config["read_from"] = "replicas"
        for entry, server in zip(config["servers"], servers, strict=True):
            entry["replicas"] = [replica_of(lab, server).address]
    if topology == "sentinel":
        config = sentinel_pool([lab.start(Sentinel(lab.folder(), servers))], 3, **settings)
    proxy = lab.proxy({"p": config})

    def spread_keys(count, prefix="key"):
        shares = [
            cluster.keys_on(i, count, prefix)
            if topology == "cluster"
            else proxy.keys_on(f"s{i}", count, prefix)
            for i in range(3)
        ]
        return [shares[i % 3][i // 3] for i in range(count)]

    proxy.topology, proxy.servers, proxy.spread_keys = topology, servers, spread_keys
    return proxy
