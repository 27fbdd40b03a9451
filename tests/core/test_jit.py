import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# Two versions of one kernel: an Ikeda and a tanh node, each at its fixed point.
PROGRAM = """
import json, sys
from numba.core import event
from orthoecho.stages.nodes import NODES, response
with event.install_recorder("numba:compile") as record:
    values = {name: float(response(NODES[name](1.0, 0.0), 0.5)) for name in sys.argv[1:]}
print(json.dumps([len(record.buffer), values]))
"""
EXPECTED = {"ikeda": np.sin(0.5) ** 2, "tanh": np.tanh(0.5)}


def start(cache, names=EXPECTED, before=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", before + PROGRAM, *names]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


def compiles(process):
    """Whether it compiled anything. It must give the right values."""
    count, values = json.loads(process.communicate()[0])
    assert values == pytest.approx({name: EXPECTED[name] for name in values}, abs=1e-14)
    return count > 0


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A cache that two processes wrote at once."""
    cache = tmp_path_factory.mktemp("cache")
    assert all([*map(compiles, [start(cache, [name]) for name in EXPECTED])])
    return cache


@pytest.fixture
def entries(filled, tmp_path):
    return sorted(Path(shutil.copytree(filled, tmp_path / "cache")).rglob("*.zip"))


def test_a_later_process_compiles_nothing(filled):
    assert not compiles(start(filled))


def flip_a_byte(data):
    return data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]


@pytest.mark.parametrize("damage", [flip_a_byte, lambda data: data[:-99], lambda data: b""])
def test_a_damaged_entry_is_compiled_again_and_mended(entries, damage, tmp_path):
    entries[0].write_bytes(damage(entries[0].read_bytes()))
    assert compiles(start(tmp_path / "cache"))
    assert not compiles(start(tmp_path / "cache"))


def test_crossed_entries_are_never_run(entries, tmp_path):
    contents = [entry.read_bytes() for entry in entries]
    for entry, other in zip(entries, contents[::-1], strict=True):
        entry.write_bytes(other)
    assert compiles(start(tmp_path / "cache"))


def test_entries_that_cannot_be_read_or_replaced(entries, tmp_path):
    for entry in entries:
        entry.unlink()
        entry.mkdir()
    assert compiles(start(tmp_path / "cache"))


def test_a_full_disk(tmp_path):
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    assert compiles(start(tmp_path, before=limit))
