"""Build for Cortex-M and AVR, and simulate. Without the tools these skip, except in CI."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import orthoecho as oe
from tests.export.test_c_source import LABELS, X, y
from tests.forecast.systems import fitted

WARNINGS = ["-Os", "-Wall", "-Wextra", "-Werror"]
CORTEX = ["arm-none-eabi-gcc", "-mthumb", "--specs=nosys.specs", "-Wdouble-promotion"]
COMPILERS = {
    "avr": ["avr-gcc", "-mmcu=atmega328p"],
    "m0": [*CORTEX, "-mcpu=cortex-m0"],
    "m4": [*CORTEX, "-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
}
STEP = "static model_state state; if (!row) model_resume(&state); model_step(&state, x, y);"


def delay(**settings):
    return oe.DelayReservoir(30, random_state=0, **settings)


def ridge(reservoir, **settings):
    return oe.ReservoirRegressor(reservoir, oe.RidgeReadout(1e-2), **settings).fit(X, y)


MODELS = {
    "converters": (lambda: ridge(delay(input_bits=10, output_bits=16, input_delays=[2])), STEP),
    "products": (
        lambda: ridge(delay(node="mackey_glass", exponent=2.5), degree=2, n_components=5),
        STEP,
    ),
    "echo": (lambda: ridge(oe.EchoStateReservoir(40, random_state=0)), STEP),
    "onset": (lambda: ridge(delay()), STEP.replace("resume", "reset")),
    "polynomial": (
        lambda: oe.PolynomialRegressor().fit(X, np.exp(X.sum(axis=1))),
        "model_predict(x, y);",
    ),
    "forecaster": (lambda: fitted(oe.RidgeReadout(1e-2), y, X, trend=True, season=7.3), STEP),
    "cloglog": (
        lambda: oe.GLMReadout("binomial", "cloglog").fit(X, 1.0 * (y > 0)),
        "model_predict(x, y);",
    ),
    "probit": (
        lambda: oe.PolynomialClassifier(readout=oe.ClassifierReadout("ava", "probit", 1.0)).fit(
            X, LABELS
        ),
        "model_classify(x, y);",
    ),
}
# Sends each output's bits to the serial port. The simulator ends when the processor sleeps.
ON_AVR = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
static void send(char letter) {
    UCSR0B = 1 << TXEN0;
    while (!(UCSR0A & 1 << UDRE0)) {}
    UDR0 = letter;
}
static void report(float value) {
    uint32_t bits;
    memcpy(&bits, &value, 4);
    for (int shift = 28; shift >= 0; shift -= 4)
        send((bits >> shift & 15) + ((bits >> shift & 15) < 10 ? '0' : 'a' - 10));
    send('\\n');
}
#define FINISH cli(); sleep_mode();
"""
ELSEWHERE = "volatile float port;\n#define report(value) port = value\n#define FINISH"


def tool(*command):
    if not shutil.which(command[0]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {command[0]}")
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def build(target, call, rows):
    numbers = ", ".join(f"{value:.9e}f" for value in rows.ravel())
    source = f"""#include "model.c"
{ON_AVR if target == "avr" else ELSEWHERE}
static const volatile float rows[] = {{ {numbers} }};
int main(void) {{
    for (int row = 0; row < {len(rows)}; row++) {{
        model_real x[2] = {{ rows[2 * row], rows[2 * row + 1] }}, y[MODEL_OUTPUTS];
        {call}
        for (int i = 0; i < MODEL_OUTPUTS; i++) report(y[i]);
    }}
    FINISH
    return 0;
}}
"""
    Path("main.c").write_text(source)
    files = "main.c", "model.c", "-o", "main.elf", "-lm"
    return tool(*COMPILERS[target], "-std=c99", *WARNINGS, "-fstack-usage", *files)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("target", COMPILERS)
@pytest.mark.parametrize("name", MODELS)
def test_a_model_builds_within_the_memory_that_it_states(name, target, tmp_path):
    make, call = MODELS[name]
    oe.export_c(make(), "model.c", precision="float")
    built = build(target, call, X[:1])
    assert built.returncode == 0, built.stderr
    comment = (tmp_path / "model.c").read_text().partition("*/")[0]
    flash, ram, stack = (
        int(re.search(rf"{word}: (\d+)", comment)[1]) for word in ("Flash", "RAM", "Stack")
    )
    sizes = tool(COMPILERS[target][0].replace("gcc", "size"), "main.elf").stdout.split()[6:9]
    text, data, zeroed = map(int, sizes)
    assert flash < text < flash + 20_000
    frames = [line for path in tmp_path.glob("*.su") for line in path.read_text().splitlines()]
    assert sum(int(line.split()[-2]) for line in frames) < stack + 150
    if target == "avr":  # Nothing but the state and the test's one row.
        assert data == 8
        assert 0 <= ram - zeroed < 8  # Others pad a 64-bit clock.


@pytest.mark.parametrize("name", MODELS)
def test_a_simulated_avr_predicts_as_python_does(name):
    make, call = MODELS[name]
    oe.export_c(model := make(), "model.c", precision="float")
    assert build("avr", call, X[:20]).returncode == 0
    simulated = tool("simavr", "--mcu", "atmega328p", "--freq", "16000000", "main.elf")
    words = re.findall(r"([0-9a-f]{8})\.", simulated.stdout + simulated.stderr)
    values = [struct.unpack(">f", bytes.fromhex(word))[0] for word in words]
    start = {"warmup": []} if "reset" in call else {}
    predict = model.stream().run if name == "forecaster" else model.predict
    expected = getattr(model, "predict_proba", predict)(X[:20], **start)
    np.testing.assert_allclose(values, expected.ravel(), atol=5e-4)


def test_a_short_double_or_too_much_flash_stops_the_build():
    oe.export_c(ridge(delay()), "model.c")
    assert "export it with the precision float" in build("avr", STEP, X[:1]).stderr
    oe.export_c(ridge(oe.EchoStateReservoir(400)), "model.c", precision="float")
    assert "use a smaller one" in build("avr", STEP, X[:1]).stderr


def test_it_is_also_c_plus_plus_as_arduino_compiles_it():
    oe.export_c(MODELS["probit"][0](), "model.c", precision="float")
    build("avr", "model_classify(x, y);", X[:1])
    built = tool("avr-g++", "-mmcu=atmega328p", *WARNINGS, "-x", "c++", "-c", "main.c")
    assert built.returncode == 0, built.stderr
