import os
from pathlib import Path

import pytest
from hypothesis import settings

from code4uie.testing import Simulator
from jobs import Job, find_names

# Workers share the cores, and OpenMP threads that wait for a busy core spin.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The real corpora, which are licensed apart and so lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the corpora in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CODE4UIE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def server():
    with Simulator(answer=find_names) as simulator:
        yield simulator


@pytest.fixture
def job(tmp_path, server, capfd):
    return Job(tmp_path, server, capfd)
