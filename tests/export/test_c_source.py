import math
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import orthoecho as oe
from orthoecho.estimator.parts import seeded
from tests.store import kinds

FLAGS = [
    "-std=c99",
    "-pedantic",
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wdouble-promotion",
    "-Werror",
    "-O1",
]
X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
y = np.sin(2 * X[:, 0]) + X[:, 1] * np.roll(X[:, 0], 1)
LABELS = np.array(["a*/", 'b"\\', "é??/"])[np.digitize(np.hypot(*X.T), [0.6, 0.9])]


def in_c(model, folder, call, setup="", rows=X[:60], **options):
    """Compile the export with a main that makes this call for each row."""
    oe.export_c(model, folder / "model.c", **options)
    (folder / "main.c").write_text(f"""
#include <stdio.h>
#include "model.c"
int main(void) {{
    model_real x[MODEL_INPUTS], y[MODEL_OUTPUTS] = {{0}};
    double value;
    int label = 0;
    {setup}
    for (int row = 0; row < {len(rows)}; row++) {{
        for (int i = 0; i < MODEL_INPUTS && scanf("%lf", &value) == 1; i++)
            x[i] = (model_real)value;
        {call}
        for (int i = 0; i < MODEL_OUTPUTS; i++) printf("%.17g ", (double)y[i]);
        printf("%d\\n", label);
    }}
    return 0;
}}
""")
    subprocess.run(["cc", *FLAGS, "main.c", "model.c", "-o", "main", "-lm"], cwd=folder, check=True)
    text = " ".join(map(repr, np.ravel(rows).tolist()))
    table = np.loadtxt(
        subprocess.check_output([folder / "main"], input=text, text=True).splitlines(), ndmin=2
    )
    return table[:, :-1].squeeze(), table[:, -1].astype(int)


STEP = "model_step(&state, x, y);", "static model_state state; model_resume(&state);"


def reservoir_model(readout=None, degree=1, **settings):
    reservoir = oe.DelayReservoir(17, **settings)
    return oe.ReservoirRegressor(
        reservoir, readout or oe.RidgeReadout(1e-4), degree=degree, random_state=0
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-12), ("float", 1e-5)])
def test_polynomials_with_hostile_names(precision, tolerance, tmp_path):
    frame = pd.DataFrame(X, columns=["*/ #error /*", "a\n\\??/"])
    model = oe.PolynomialRegressor().fit(frame, np.c_[np.exp(X.sum(axis=1)), y])
    ours = in_c(model, tmp_path, "model_predict(x, y);", rows=3 * X[:60], precision=precision)[0]
    np.testing.assert_allclose(ours, model.predict(3 * frame[:60]), atol=30 * tolerance)


def test_a_constant_polynomial(tmp_path):
    model = oe.PolynomialRegressor().fit(X, np.full(400, 2.5))
    np.testing.assert_allclose(in_c(model, tmp_path, "model_predict(x, y);")[0], 2.5)


@pytest.mark.parametrize(
    "model",
    [
        reservoir_model(),
        reservoir_model(degree=2, node="tanh", input_delays=[1, 3]),
        reservoir_model(
            node="mackey_glass", exponent=2.5, integrator="rk4", oversampling=2, delay_offset=-9.5
        ),
        reservoir_model(
            integrator="heun", oversampling=3, delay_offset=30, input_bits=7, output_bits=9
        ),
        reservoir_model(oe.GLMReadout("gamma", alpha=1e-3)),
    ],
)
def test_reservoir_regressors(model, tmp_path):
    model.fit(X, y + 3)
    np.testing.assert_allclose(in_c(model, tmp_path, *STEP)[0], model.predict(X[:60]), atol=1e-8)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("float", 2e-4)])
def test_the_onset_follows_a_reset_and_resumes_with_a_stream(precision, tolerance, tmp_path):
    model = reservoir_model(oe.RidgeReadout(1e-2)).fit(X, np.c_[y, X[:, 0]])
    assert model.onset_.n_rows > 2
    expected, reset = model.predict(X[:60], warmup=[]), STEP[1].replace("resume", "reset")
    ours = in_c(model, tmp_path, STEP[0], reset, precision=precision)[0]
    np.testing.assert_allclose(ours, expected, atol=tolerance)
    ours = in_c(model.stream(X[:2]), tmp_path, *STEP, rows=X[2:60], precision=precision)[0]
    np.testing.assert_allclose(ours, expected[2:], atol=tolerance)


@pytest.mark.parametrize("offset", [-6, 0])
def test_separated_regressors(offset, tmp_path):
    model = reservoir_model(
        mode="separated", integrator="rk4", oversampling=2, delay_offset=offset
    ).fit(X, y)
    np.testing.assert_allclose(
        in_c(model, tmp_path, "model_predict(x, y);")[0], model.predict(X[:60]), atol=1e-9
    )


@pytest.mark.parametrize(
    ("strategy", "link"),
    [
        ("multinomial", "logit"),
        ("multinomial", "probit"),
        ("ova", "identity"),
        ("ava", "logit"),
        ("hierarchical", "probit"),
        ("binary", "logit"),
    ],
)
def test_classifiers(strategy, link, tmp_path):
    is_binary = strategy == "binary"
    readout = oe.ClassifierReadout(
        "ova" if is_binary else strategy, link, 0.1, threshold=0.1 if is_binary else 0.5
    )
    for model in (
        oe.PolynomialClassifier(readout=readout),
        oe.ReservoirClassifier(oe.DelayReservoir(17), readout),
    ):
        model.fit(X, LABELS[0] == LABELS if is_binary else LABELS)
        chances, labels = in_c(model, tmp_path, "label = model_classify(x, y);")
        np.testing.assert_allclose(chances, model.predict_proba(X[:60]), atol=1e-9)
        np.testing.assert_array_equal(model.classes_[labels], model.predict(X[:60]))


@pytest.mark.parametrize("n_stretches", [0, 3])
def test_sequences(n_stretches, tmp_path):
    model = oe.ReservoirClassifier(oe.DelayReservoir(9), n_stretches=n_stretches).fit(
        np.split(X, 40), LABELS[:40]
    )
    call, setup = (
        "model_feed(&s, x); label = model_finish(&s, y);",
        "static model_state s; model_begin(&s, 11);",
    )
    chances = in_c(model, tmp_path, call, setup, X[:11])[0][-1]
    np.testing.assert_allclose(chances, model.predict_proba([X[:11]])[0], atol=1e-9)


@pytest.mark.parametrize("alpha", [1e-2, 1e-4, 1e-6, 1e-10, 1e-14, 0])
def test_float_is_accurate_or_refused(alpha, tmp_path):
    u, target = oe.narma10(3000, random_state=0)
    model = oe.ReservoirRegressor(
        oe.DelayReservoir.classic(gamma=0.1), oe.RidgeReadout(alpha), random_state=0
    ).fit(u, target)
    if alpha <= 1e-6:
        with pytest.raises(ValueError, match="export in double, or raise the readout's alpha"):
            oe.export_c(model, tmp_path / "model.c", precision="float")
    else:
        assert (
            oe.nrmse(
                model.predict(u[:99]), in_c(model, tmp_path, *STEP, u[:99], precision="float")[0]
            )
            < 2e-3
        )


def test_the_commands(run):
    oe.save(oe.PolynomialRegressor().fit(X + 1e9, X[:, 0]), "m")
    assert "offsets" in run("export", "m", "-o", "m.c", "--precision", "float", fails=True).err
    assert "C name" in run("export", "m", "-o", "m.c", "--name", "a;b", fails=True).err
    run("export", "m", "-o", "m.c")
    assert run("show", "m", "--formula").out.startswith("y = ")


@pytest.mark.parametrize("family", ["auto", "joint"])
def test_float_is_refused_where_close_inputs_cancel(family, tmp_path):
    close = np.c_[X[:, 0], X[:, 0] + 1e-5 * X[:, 1]]
    model = oe.PolynomialRegressor(family, 1, n_terms="all").fit(close, X[:, 1])
    with pytest.raises(ValueError, match="export in double"):
        oe.export_c(model, tmp_path / "model.c", precision="float")
    oe.export_c(model.fit(X, X[:, 1]), tmp_path / "model.c", precision="float")


def test_float_is_refused_where_a_classifier_needs_cancelling_inputs(tmp_path):
    close = np.c_[X[:, 0], X[:, 0] + 1e-7 * X[:, 1]]
    model = oe.PolynomialClassifier(degree=1, readout=oe.ClassifierReadout(alpha=1e-16))
    model.fit(close, X[:, 1] + 0.3 * np.roll(X[:, 1], 1) > 0)
    with pytest.raises(ValueError, match="export in double"):
        oe.export_c(model, tmp_path / "model.c", precision="float")


PREDICT = "model_predict(x, y);"
LAYERS = [
    oe.EchoStateReservoir(7, leak_rate=0.6),
    oe.DelayReservoir(5, mode="separated", delay_offset=-2),
    oe.ReservoirStack([oe.DelayReservoir(4), oe.EchoStateReservoir(3)], arrangement="parallel"),
]


@pytest.mark.parametrize(
    ("model", "call"),
    [
        (oe.ReservoirRegressor(oe.EchoStateReservoir(33), oe.RidgeReadout(1e-4), degree=2), STEP),
        (oe.ReservoirRegressor(oe.EchoStateReservoir(9, topology="ring")), STEP),
        (oe.ReservoirRegressor(oe.ReservoirStack(LAYERS), oe.RidgeReadout(1e-4)), STEP),
        (reservoir_model(oe.PolynomialRegressor(degree=2, n_terms=9)), STEP),
        (oe.ReservoirStack(LAYERS), STEP),
        (oe.DelayReservoir(6, input_bits=3), STEP),
        (oe.RidgeReadout(), [PREDICT]),
        (oe.OrthogonalLeastSquares(1), [PREDICT]),
        (oe.RecursiveReadout(), [PREDICT]),
        (oe.GLMReadout("gamma", "inverse"), [PREDICT]),
        (oe.PolynomialBasis("hermite"), [PREDICT]),
        (oe.PolynomialBasis("joint"), [PREDICT]),
    ],
)
def test_every_stage_exports(model, call, tmp_path):
    model = seeded(model, 0).fit(X, np.c_[y + 3, 4 - y])
    rows = np.r_[[X.mean(axis=0)], X[:40]]
    expected = (model.predict if hasattr(model, "predict") else model.transform)(rows)
    np.testing.assert_allclose(in_c(model, tmp_path, *call, rows=rows)[0], expected, atol=1e-8)


@pytest.mark.parametrize(
    "model", [oe.ClassifierReadout(), oe.ReservoirClassifier(oe.EchoStateReservoir(9))]
)
def test_other_classifiers(model, tmp_path):
    chances = in_c(model.fit(X, LABELS), tmp_path, "label = model_classify(x, y);")[0]
    np.testing.assert_allclose(chances, model.predict_proba(X[:60]), atol=1e-9)


def test_a_stream_resumes_in_c(tmp_path):
    stream = reservoir_model(input_delays=[2]).fit(X, y).stream()
    stream.run(X[:33])
    np.testing.assert_allclose(in_c(stream, tmp_path, *STEP)[0], stream.run(X[:60]), atol=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("model", "call"), [(oe.RidgeReadout(), [PREDICT]), (reservoir_model(), STEP)]
)
def test_gaps_are_filled_as_in_python(model, call, tmp_path):
    table = pd.DataFrame({"a": X[:, 0], "kind": np.where(X[:, 1] > 0.3, "on", "off")})
    model.fit(table, y)
    table.loc[[0, 5, 6], "a"], table.loc[9, "kind"] = np.nan, "new"
    rows = np.c_[table.a, table.kind.map({"off": 0, "on": 1})][:20]
    found = in_c(model, tmp_path, *call, rows=rows)[0]
    np.testing.assert_allclose(found, model.predict(table[:20]), atol=1e-9)


def test_two_models_share_a_program_and_may_be_called_from_another_file(tmp_path):
    for name in "one", "two":
        oe.export_c(
            oe.RidgeReadout(0).fit(X, X[:, 0] + len(name)), tmp_path / f"{name}.c", name=name
        )
    (tmp_path / "both.c").write_text(
        '#define ONE_API\n#include "one.c"\n#include "two.c"\n#include "two.c"\n'
    )
    (tmp_path / "main.c").write_text("""void one_predict(const double *x, double *y);
int main(void) { double x[] = { 4.5, 0 }, y[1]; one_predict(x, y); return (int)y[0]; }""")
    subprocess.run(
        ["cc", *FLAGS, "main.c", "both.c", "one.c", "two.c", "-lm"], cwd=tmp_path, check=True
    )
    assert subprocess.run([tmp_path / "a.out"]).returncode == 7


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oe.Forecaster(Ridge(), 2).fit(y), "Forecaster.*its Ridge has no C"),
        (lambda: reservoir_model(Ridge()).fit(X, y), "its Ridge has no C"),
        (lambda: reservoir_model(node=math.atan).fit(X, y), "node 'atan'"),
        (kinds.KINDS["BeatClassifier"], "beats stage"),
        (lambda: Ridge().fit(X, y), "A Ridge cannot be exported"),
        (oe.RidgeReadout, "not fitted"),
    ],
)
def test_what_has_no_c_is_refused_by_name(make, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        oe.export_c(make(), tmp_path / "model.c")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("alpha", [1e-2, 0])
def test_float_is_judged_for_a_plain_readout(alpha, tmp_path):
    u, target = oe.narma10(1000, random_state=0)
    states = oe.DelayReservoir.classic(gamma=0.1, random_state=0).fit_transform(u)
    oe.save(oe.RidgeReadout(alpha).fit(states, target), tmp_path / "model")
    model = oe.load(tmp_path / "model")
    if alpha:
        found = in_c(model, tmp_path, PREDICT, rows=states[:99], precision="float")[0]
        assert oe.nrmse(model.predict(states[:99]), found) < 2e-3
    else:
        with pytest.raises(ValueError, match="raise the readout's alpha"):
            oe.export_c(model, tmp_path / "model.c", precision="float")
