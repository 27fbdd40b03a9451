import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe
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
        # The manual gives these for a single reservoir, and not for a stack or a beat classifier.
        if name.endswith(("mean_", "deviation_")) and name not in found:
            continue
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
    assert "Parameters" in run("show", path).out


@each("2/*.npz")
def test_an_old_file_is_whole_once_saved_again(path, tmp_path):
    model, notes = load_with_notes(path, node=kinds.saturating)
    oe.save(model, tmp_path / "again", notes=notes)
    assert_answers(tmp_path / "again", rtol=1e-6, atol=1e-8)


@each("*/command/*.npz")
def test_files_of_released_commands_give_their_old_answers(path, run):
    predicted = pd.read_csv(io.StringIO(run("predict", path, path.with_name("table.csv")).out))
    pd.testing.assert_frame_equal(predicted, pd.read_csv(path.with_suffix(".csv")), rtol=1e-6)


@each("*/command/*.npz")
def test_they_predict_their_table_in_python_encoded_or_not(path):
    model, table = oe.load(path), pd.read_csv(path.with_name("table.csv"))[:40]
    options = {"warmup": []} if path.stem == "grouped" else {}
    expected = pd.read_csv(path.with_suffix(".csv"))[:40].filter(regex="^(y|zone|grade)$")
    numbers = table.assign(speed=table.speed.replace(-200, np.nan))
    text = [name for name in ("kind", "site", "zone") if name not in model.feature_names_in_]
    encoded = pd.get_dummies(numbers.fillna({"site": "(none)"}), columns=text, prefix_sep="=")
    for rows, given in (table, {}), (encoded[model.feature_names_in_], options):
        predicted = pd.DataFrame(model.predict(rows, **given), columns=expected.columns)
        pd.testing.assert_frame_equal(predicted, expected, rtol=1e-6, check_dtype=False)


@each("*/sweep.sqlite")
def test_a_released_sweep_store_opens_whole_and_serves_no_other_computation(path, tmp_path):
    store, data = shutil.copy(path, tmp_path), (kinds.t[:, None] % 7, kinds.t % 5)
    with closing(sqlite3.connect(store)) as database:
        with database:
            database.execute("UPDATE points SET score = 99")
        old = set(database.execute("SELECT * FROM points"))
        table = oe.sweep(*kinds.SWEEP, *data, store=store)
        assert old < set(database.execute("SELECT * FROM points"))
    pd.testing.assert_frame_equal(table, oe.sweep(*kinds.SWEEP, *data, store=None))
