"""The baseline for the delay kernel: a compiled loop that takes one step at a time, on libm."""

import math
from functools import cache

import numba
import numpy as np


@cache
def _compile(node, integrator, separated):
    @numba.njit(inline="always")
    def f(z, beta, p):
        if node == "ikeda":
            return beta * math.sin(z) ** 2
        if node == "tanh":
            return beta * math.tanh(z)
        return beta * z / (1 + abs(z) ** p)

    @numba.njit(error_model="numpy")
    def loop(u, mask, beta, phases, p, h, oversampling, lag, rest, out):
        line = np.full((lag, 4 if integrator == "rk4" else 2), rest)
        x, at, pull = rest, 0, -math.expm1(-h) if integrator == "exponential" else h
        ahead = 1 / (1 + math.exp(-h / 2))
        for m in range(len(u)):
            if separated:
                x, at = rest, 0
                line[:] = rest
            for n in range(len(mask)):
                drive = u[m] * mask[n] + phases[n]
                for _ in range(oversampling):
                    delayed = line[at, 0]
                    if integrator == "exponential":
                        delayed += ahead * (line[at + 1 if at + 1 < lag else 0, 0] - delayed)
                    k1 = f(delayed + drive, beta, p) - x
                    line[at, 0] = x
                    if integrator == "heun":
                        k2 = f(line[at, 1] + drive, beta, p) - (x + h * k1)
                        line[at, 1] = x + h * k1
                        x += h / 2 * (k1 + k2)
                    elif integrator == "rk4":
                        k2 = f(line[at, 1] + drive, beta, p) - (x + h / 2 * k1)
                        k3 = f(line[at, 2] + drive, beta, p) - (x + h / 2 * k2)
                        k4 = f(line[at, 3] + drive, beta, p) - (x + h * k3)
                        line[at, 1], line[at, 2] = x + h / 2 * k1, x + h / 2 * k2
                        line[at, 3] = x + h * k3
                        x += h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
                    else:
                        x += pull * k1
                    at = at + 1 if at + 1 < lag else 0
                out[m, n] = x
        return out

    return loop


def scalar_states(reservoir, X, out=None):
    """The states of a fitted reservoir with one input, and no noise or converters."""
    r = reservoir
    return _compile(r.node, r.integrator, r.mode == "separated")(
        (X[:, 0] - r.mean_[0]) / r.deviation_[0],
        r.gamma_ * r.mask_[0],
        float(r.beta),
        r.phi_ + r.bias_,
        float(r.exponent),
        r.theta / r.line_.oversampling,
        r.line_.oversampling,
        r.line_.delay_steps,
        r.rest_,
        np.empty((len(X), r.n_nodes)) if out is None else out,
    )
