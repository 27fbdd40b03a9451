import subprocess

import numpy as np
import pytest

from orthoecho.export.calls import calls
from orthoecho.export.program import Program
from tests.export.test_c_source import FLAGS
from tests.stages.test_state_space import SHAPES, example

MAIN = """
#include <stdio.h>
int main(void) {
    static model_state state;
    model_real x[MODEL_INPUTS], y[MODEL_OUTPUTS];
    double value;
    model_resume(&state);
    for (;;) {
        for (int i = 0; i < MODEL_INPUTS; i++) {
            if (scanf("%lf", &value) != 1) return 0;
            x[i] = (model_real)value;
        }
        model_step(&state, x, y);
        for (int i = 0; i < MODEL_OUTPUTS; i++) printf("%.17g ", (double)y[i]);
    }
}
"""


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-12), ("float", 1e-5)])
@pytest.mark.parametrize("shape", SHAPES[:3])
def test_a_resumed_simulation(shape, precision, tolerance, rng, tmp_path):
    model, rows = example(rng, *shape, n_rows=300)
    running, program = model.compile(), Program("model", precision)
    running.apply(rows[:10])
    lines = calls(program, (model,), "x", "y", iter([running.state]))
    source = program.render(
        "model", kind="model", form="steps", inputs=range(model.n_inputs), fills_gaps=False,
        n_outputs=model.n_outputs, classes=None, outputs=(), row_calls=lines,
    )  # fmt: skip
    (tmp_path / "main.c").write_text(source + MAIN)
    subprocess.run(["cc", *FLAGS, "main.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)
    text = " ".join(map(repr, rows.ravel().tolist()))
    printed = subprocess.check_output([tmp_path / "main"], input=text, text=True).split()
    np.testing.assert_allclose(np.array(printed, float), running.apply(rows).ravel(), 0, tolerance)
