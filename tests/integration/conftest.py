import pytest

from harness.lab import Lab
from harness.process import release_ports


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        lab.callback(release_ports)
        yield lab
