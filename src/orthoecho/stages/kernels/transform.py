"""Compiled curves. They call libm, which is exact for tiny and huge arguments alike."""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import kernel
from orthoecho.core.compiled.machine import Machine, assemble

FUNCTIONS = ("identity", "log", "reciprocal", "arcsinh", "arctan")
_IDENTITY, _LOG, _RECIPROCAL, _ARCSINH, _ARCTAN = range(len(FUNCTIONS))


class _Curves(NamedTuple):
    codes: Integers  # Places in FUNCTIONS.
    numbers: Floats  # Rows: a shift, a scale, and a floor or an inverse's saturation.


@kernel
def _advance_curves(parts: _Curves, rows: Floats, out: Floats) -> int:
    for row in range(len(rows)):
        for column in range(len(parts.codes)):
            code, value = parts.codes[column], rows[row, column]
            if code != _IDENTITY:
                z = (value - parts.numbers[column, 0]) / parts.numbers[column, 1]
                z = np.maximum(z, parts.numbers[column, 2])
                if code == _LOG:
                    value = np.log(z)
                elif code == _RECIPROCAL:
                    value = 1 / z
                else:
                    value = np.arcsinh(z) if code == _ARCSINH else np.arctan(z)
            out[row, column] = value
    return len(rows)


@kernel
def _advance_inverses(parts: _Curves, rows: Floats, out: Floats) -> int:
    for row in range(len(rows)):
        for column in range(len(parts.codes)):
            code, value = parts.codes[column], rows[row, column]
            if code != _IDENTITY:
                u = np.minimum(
                    np.maximum(value, -parts.numbers[column, 2]), parts.numbers[column, 2]
                )
                z = np.exp(u) if code == _LOG else np.sinh(u) if code == _ARCSINH else 1 / value
                value = parts.numbers[column, 0] + parts.numbers[column, 1] * z
            out[row, column] = value
    return len(rows)


def curve_values(codes: Integers, numbers: Floats, is_inverse: bool) -> Machine:
    """The machine that puts each column through its curve, or through the inverse."""
    body = _advance_inverses if is_inverse else _advance_curves
    return assemble(body, _Curves(codes, numbers), len(codes))
