"""The delay equation stepped one value at a time, as a textbook would."""

import math

import numpy as np


def node_function(reservoir):
    beta, phi, p = reservoir.beta, reservoir.phi_, reservoir.exponent
    shapes = {
        "ikeda": lambda z: math.sin(z) ** 2,
        "mackey_glass": lambda z: z / (1 + abs(z) ** p),
        "tanh": math.tanh,
    }
    shape = shapes.get(reservoir.node, reservoir.node)
    return lambda z: beta * shape(z + phi)


def step(integrator, x, h, forcing):
    """Return the next x and the stage values. forcing(s) is f at stage s."""
    k1 = forcing(0) - x
    if integrator == "euler":
        return x + h * k1, [x]
    if integrator in ("exponential", "frozen"):
        return x * math.exp(-h) + (1 - math.exp(-h)) * forcing(0), [x]
    if integrator == "heun":
        k2 = forcing(1) - (x + h * k1)
        return x + h / 2 * (k1 + k2), [x, x + h * k1]
    k2 = forcing(1) - (x + h / 2 * k1)
    k3 = forcing(2) - (x + h / 2 * k2)
    k4 = forcing(3) - (x + h * k3)
    return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), [x, x + h / 2 * k1, x + h / 2 * k2, x + h * k3]


def masked(reservoir, X):
    u = (X - X.mean(axis=0)) / X.std(axis=0)
    J = u @ reservoir.mask_
    for delay, mask in zip(reservoir.input_delays, reservoir.delayed_masks_, strict=True):
        J[delay:] += u[:-delay] @ mask
    return J


def states(reservoir, J):
    f, oversampling = node_function(reservoir), reservoir.line_.oversampling
    lag = round((reservoir.n_nodes + reservoir.delay_offset) * oversampling)
    out = np.empty_like(J)
    for m, row in enumerate(reservoir.gamma_ * J + reservoir.bias_):
        if m == 0 or reservoir.mode == "separated":
            x, history = reservoir.rest_, [[reservoir.rest_] * 4] * lag
        for n, drive in enumerate(row):
            for _ in range(oversampling):
                h, delayed = reservoir.theta / oversampling, history[-lag]
                if reservoir.integrator == "exponential":
                    # The middle of a step in which x relaxed from one value to the next.
                    first, last = delayed[0], history[1 - lag][0] if lag > 1 else x
                    delayed = [first + (last - first) * math.expm1(-h / 2) / math.expm1(-h)]
                forcings = [f(value + drive) for value in delayed]
                x, stages = step(reservoir.integrator, x, h, forcings.__getitem__)
                history.append(stages)
            out[m, n] = x
    return out
