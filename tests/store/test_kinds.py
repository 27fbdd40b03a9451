import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import orthoecho as oe
from orthoecho.search import sweeping
from orthoecho.store import load_with_notes
from tests.store import kinds

RELEASED = Path(__file__).parent / "released"


def test_every_kind_gives_identical_results_in_another_process(tmp_path):
    command = [sys.executable, "-m", "tests.store.kinds", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    paths = list(tmp_path.glob("*.npz"))
    assert {path.name for path in paths} <= {path.name for path in RELEASED.rglob("*.npz")}
    for model, notes in map(load_with_notes, paths):
        np.testing.assert_array_equal(kinds.output(model), notes["output"])


@pytest.mark.parametrize(
    "path", sorted(RELEASED.rglob("*.npz")), ids=lambda path: path.parent.name + path.stem
)
def test_files_of_released_formats_still_open(path, run):
    model, notes = load_with_notes(path)
    np.testing.assert_allclose(kinds.output(model), notes["output"], rtol=1e-6, atol=1e-8)
    assert "Parameters" in run("show", path).out


def test_a_released_sweep_is_still_resumed(tmp_path, monkeypatch):
    data = kinds.t[:, None] % 7, kinds.t % 5
    expected = oe.sweep(*kinds.SWEEP, *data, store=None)
    monkeypatch.setattr(sweeping, "_run_batch", None)
    store = shutil.copy(RELEASED / "1/sweep.sqlite", tmp_path)
    np.testing.assert_allclose(
        oe.sweep(*kinds.SWEEP, *data, store=store).nmse, expected.nmse, rtol=1e-3
    )
