import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe
from orthoecho.search import sweeping
from orthoecho.store import load_with_notes
from tests.store import kinds

RELEASED = Path(__file__).parent / "released"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def each(pattern):
    paths = sorted(RELEASED.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=[str(p.relative_to(RELEASED)) for p in paths])


def assert_answers(path, **tolerances):
    model, expected = load_with_notes(path, node=kinds.saturating)
    found = kinds.answers(model)
    for name, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[name], value, err_msg=name, **tolerances)
        else:
            np.testing.assert_array_equal(found[name], value, err_msg=name)


def test_every_kind_gives_identical_results_in_another_process(tmp_path):
    command = [sys.executable, "-m", "tests.store.kinds", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    for name in kinds.KINDS:
        assert_answers(tmp_path / f"{name}.npz", rtol=0)


@each("*/*.npz")
def test_files_of_released_formats_give_their_old_answers(path, run):
    assert_answers(path, rtol=1e-6, atol=1e-8)
    if path.stem != "OwnNode":
        assert "Parameters" in run("show", path).out


@each("*/command/*.npz")
def test_files_of_released_commands_give_their_old_answers(path, run):
    predicted = pd.read_csv(io.StringIO(run("predict", path, path.with_name("table.csv")).out))
    pd.testing.assert_frame_equal(predicted, pd.read_csv(path.with_suffix(".csv")), rtol=1e-6)


def test_a_released_sweep_is_still_resumed(tmp_path, monkeypatch):
    data = kinds.t[:, None] % 7, kinds.t % 5
    expected = oe.sweep(*kinds.SWEEP, *data, store=None)
    monkeypatch.setattr(sweeping, "_run_batch", None)
    store = shutil.copy(RELEASED / "1/sweep.sqlite", tmp_path)
    np.testing.assert_allclose(
        oe.sweep(*kinds.SWEEP, *data, store=store).nmse, expected.nmse, rtol=1e-3
    )
