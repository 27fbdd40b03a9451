import subprocess

import numpy as np
import pytest

import orthoecho as oe
from tests.export.test_c_source import FLAGS
from tests.forecast.systems import KINDS, LINEAR, NEW, U, example, fitted, with_categories

each_kind = pytest.mark.parametrize("kind", KINDS)
MAIN = """
#include <stdio.h>
#include "model.c"
int main(void) {
    static model_state state;
    model_real row[MODEL_OUTPUTS + MODEL_INPUTS + 1] = {0}, y[MODEL_OUTPUTS];
    const model_real *x = MODEL_INPUTS ? row + MODEL_OUTPUTS : NULL;
    double value;
    BEGIN(&state);
    for (int flags;;) {
        for (int i = 0; i < MODEL_OUTPUTS + MODEL_INPUTS; i++) {
            if (scanf("%lf", &value) != 1) return 0;
            row[i] = (model_real)value;
        }
        flags = isnan(row[0]) ? model_step(&state, x, y) : model_observe(&state, x, row, y);
        for (int i = 0; i < MODEL_OUTPUTS; i++) printf("%.17g ", (double)y[i]);
        printf("%d\\n", flags);
    }
}
"""


def in_c(model, folder, begin, X, y, n_known=0, **options):
    """The predictions and the flags, where only the first rows of y are measured."""
    oe.export_c(model, folder / "model.c", **options)
    (folder / "main.c").write_text(MAIN.replace("BEGIN", f"model_{begin}"))
    subprocess.run(["cc", *FLAGS, "main.c", "model.c", "-o", "main", "-lm"], cwd=folder, check=True)
    y = np.array(y)
    y[n_known:] = np.nan
    text = " ".join(map(repr, np.ravel(y if X is None else np.c_[y, X]).tolist()))
    table = np.loadtxt(subprocess.check_output(folder / "main", input=text, text=True).splitlines())
    return table[:, :-1].squeeze(), table[:, -1]


@each_kind
def test_it_resumes_where_the_series_ended(kind, tmp_path):
    model, X, y = example(kind, 3000)
    values, flags = in_c(model, tmp_path, "resume", X, y)
    np.testing.assert_allclose(values, model.forecast(3000, X), rtol=1e-9, atol=1e-9)
    assert not flags.any()


@each_kind
@pytest.mark.parametrize("n_known", [0, 2, 7])
def test_a_reset_and_known_rows_give_the_simulation(kind, n_known, tmp_path):
    model, X, y = example(kind, 3000)
    expected = model.simulate(3000 if X is None else X, y[:n_known])[n_known:]
    values = in_c(model, tmp_path, "reset", X, y, n_known)[0][n_known:]
    np.testing.assert_allclose(values, expected, rtol=1e-9, atol=1e-9)


@each_kind
def test_a_stream_resumes_where_it_was(kind, tmp_path):
    model, X, y = example(kind, 50)
    stream = model.stream(y[:1], None if X is None else X[:1])
    values = in_c(stream, tmp_path, "resume", X, y, 50)[0]
    np.testing.assert_allclose(values, stream.run(50 if X is None else X, y), atol=1e-9)


@each_kind
def test_float_is_accurate(kind, tmp_path):
    model, X, y = example(kind, 500)
    values = in_c(model, tmp_path, "resume", X, y, precision="float")[0]
    assert oe.nrmse(model.forecast(500, X), values) < 1e-3


def test_a_season_keeps_its_phase_in_float(tmp_path):
    y = np.sin(np.arange(200) * 2 * np.pi / 7.3)
    stream = fitted(oe.RidgeReadout(1.0), y, None, season=7.3).stream()
    state = stream.state
    state["layers"][0]["time"] = 10**10
    stream.restore(state)
    values = in_c(stream, tmp_path, "resume", None, y, precision="float")[0]
    np.testing.assert_allclose(values, stream.run(200), atol=1e-4)


def test_float_is_refused_where_the_run_would_stray(tmp_path):
    with pytest.raises(ValueError, match=r"free run of 500 steps.*export in double"):
        oe.export_c(fitted(oe.RidgeReadout(0.0), LINEAR + 1e6), tmp_path / "m.c", precision="float")


def test_limits_and_floors_are_flagged(tmp_path):
    model, X, y = example("reservoir", 3)
    assert in_c(model, tmp_path, "resume", X * [[1], [1], [50]], y)[1].tolist() == [0, 0, 1]
    model = fitted(oe.RidgeReadout(0.0), U[:, 0], floor=0)
    values, flags = in_c(model, tmp_path, "resume", NEW[:20], np.zeros(20))
    np.testing.assert_allclose(values, NEW[:20, 0].clip(0), atol=1e-9)
    np.testing.assert_array_equal(flags, 2 * (NEW[:20, 0] < 0))
    assert not in_c(model, tmp_path, "reset", NEW[:20], np.zeros(20))[1].any()


def test_categories_are_encoded(tmp_path):
    model, frame = with_categories()
    X = np.c_[frame.u, frame.valve == "shut"]
    values = in_c(model, tmp_path, "resume", X, X[:, 0])[0]
    np.testing.assert_allclose(values, model.forecast(len(X), frame), atol=1e-9)
    assert 'x[1]: "valve=shut"' in (tmp_path / "model.c").read_text()
