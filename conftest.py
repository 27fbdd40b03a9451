"""Settings and fixtures for the tests and the doctests."""

import os

import numpy as np
import platformdirs
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from orthoecho.data.public import data_folder

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _share_the_cores():
    """BLAS threads that spin while they wait would slow the other test processes."""
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1 if "PYTEST_XDIST_WORKER" in os.environ else None):
        yield


@pytest.fixture(scope="session")
def public():
    """Find a file of the public data. Without it a test skips, except in CI."""

    def find(name):
        path = data_folder() / name
        if not path.exists():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"needs the public data {name}: set ORTHOECHO_DATA to its folder")
        return path

    return find


@pytest.fixture(scope="session")
def santafe(public):
    return np.load(public("santafe/santafe_laser.npy")).astype(float).ravel()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run the command line in a scratch folder; return its standard output and error."""
    from orthoecho.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "cache")

    def command(*arguments, fails=False):
        status = main([str(argument) for argument in arguments])
        captured = capfd.readouterr()
        assert bool(status) == fails, captured.err
        return captured

    return command
