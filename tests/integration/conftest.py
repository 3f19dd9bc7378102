import pytest

from harness.lab import Lab
from harness.process import release_ports
from harness.topologies import start_topology


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        lab.callback(release_ports)
        yield lab


@pytest.fixture(params=["plain", "replicas", "sentinel", "cluster"])
def any_redis(request, lab):
    return start_topology(lab, request.param)
