import fcntl

import pytest

from harness.lab import Lab
from harness.process import SANITIZER, release_ports
from harness.topologies import start_topology


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("alone") is not None)


@pytest.fixture(autouse=True)
def machine(request, tmp_path_factory):
    """Tests that run side by side share the machine, but one marked `alone` has it to itself."""
    alone = request.node.get_closest_marker("alone") and not SANITIZER
    with open(tmp_path_factory.getbasetemp().parent / "machine.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        lab.callback(release_ports)
        yield lab


@pytest.fixture(params=["plain", "replicas", "sentinel", "cluster"])
def any_redis(request, lab):
    return start_topology(lab, request.param)
