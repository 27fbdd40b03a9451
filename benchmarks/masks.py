"""Trained masks: their errors, and their speed beside Adam in JAX."""

import time
import warnings
from functools import partial
from itertools import batched

import numpy as np

import orthoecho as oe
from benchmarks.harness import duration, heading, ratio, row, timed
from benchmarks.problems import load_vowels
from benchmarks.reservoir import standard_tasks

_SEEDS, _BOTH = range(5), ("beta", "theta")
_RADII = 1, 1.55, 1.8, 2.05, 2.5, 3.3
_RATES, _ADAM_STEPS, _CHECKS = (0.001, 0.003, 0.01, 0.03), 3000, 60


def _data(task, seed):
    """The training inputs and targets, and the test's."""
    if task == "Japanese vowels":
        return *load_vowels("train"), *load_vowels("test")
    if task == "six rings":
        return *oe.rings(_RADII, 1500, random_state=seed), *oe.rings(_RADII, 500, random_state=9)
    if task == "channel":
        X, y, n_train = *oe.channel_equalisation(6000, random_state=seed), 4000
    else:
        X, y, n_train = standard_tasks(seed)[task]
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def _accuracy_row(task, n_nodes, title="", levels=None, settings=((), _BOTH), **hardware):
    results = []
    for seed in _SEEDS:
        X, y, new, truth = _data(task, seed)
        if task in ("Japanese vowels", "six rings"):
            model = oe.ReservoirClassifier(random_state=seed).set_params(reservoir__n_nodes=n_nodes)
        else:
            model = oe.ReservoirRegressor(oe.DelayReservoir(n_nodes, **hardware), random_state=seed)
        found = [1 - model.fit(X, y).score(new, truth)]
        for also in settings:
            started = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):  # Of a mask that is left as it was.
                trained = oe.train_mask(model, X, y, also, levels, seed, progress=False)
            found += [1 - trained.score(new, truth), time.perf_counter() - started]
        results.append(found)
    drawn, *others = np.median(results, axis=0)
    cells = [
        cell
        for error, spent in batched(others, 2, strict=True)
        for cell in (error, duration(spent))
    ]
    row(f"{task}, {n_nodes}{title}", drawn, *cells)


def accuracy():
    columns = "task, nodes", "drawn", "mask and bias", "time", "with β and θ", "time"
    heading("NMSE, or the share of wrong labels: median of 5 masks", *columns)
    _accuracy_row("NARMA10", 20)
    _accuracy_row("NARMA10", 50)
    _accuracy_row("NARMA10", 50, ", noise of 0.001", state_noise=0.001)
    for levels in 2, 6:
        _accuracy_row(
            "NARMA10", 50, f", {levels} levels", levels, mask="levels", mask_levels=levels
        )
    _accuracy_row("Santa Fe", 50)
    _accuracy_row("channel", 50)
    _accuracy_row("Japanese vowels", 10)
    _accuracy_row("six rings", 10)


def large():
    heading("The same for a large reservoir", "task, nodes", "drawn", "with β and θ", "time")
    _accuracy_row("NARMA10", 400, settings=[_BOTH])


def _adam(reservoir, X, y, washout):
    """Compiled Adam on the same loss. Gives its start, and a function that takes many steps."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    line, n_nodes = reservoir.line_, reservoir.n_nodes
    u, target = (X[:, 0] - line.mean) / line.deviation, y[washout:] - y[washout:].mean()
    (pull,), ahead = line.scheme.blend, line.scheme.ahead
    gaps = np.subtract.outer(np.arange(n_nodes), np.arange(n_nodes))
    relaxing, fading = np.tril(pull * (1 - pull) ** np.abs(gaps)), (1 - pull) ** (gaps[:, 0] + 1)

    def lap(history, drive):
        delayed = history[:n_nodes] + ahead * (history[1 : n_nodes + 1] - history[:n_nodes])
        states = (
            relaxing @ (line.beta * jnp.sin(delayed + drive + line.phi) ** 2) + fading * history[-1]
        )
        return jnp.concatenate([history[n_nodes:], states]), states

    def loss(parameters):
        drives = jnp.outer(u, parameters[0]) + parameters[1]
        states = jax.lax.scan(lap, jnp.full(line.delay_steps + 1, line.rest), drives)[1][washout:]
        states -= states.mean(axis=0)
        system = states.T @ states + 1e-10 * len(states) * jnp.eye(n_nodes)
        # At the best readout, the loss has no slope in its weights.
        weights = jax.lax.stop_gradient(jnp.linalg.solve(system, states.T @ target))
        return jnp.mean((states @ weights - target) ** 2) / target.var()

    @jax.jit
    def advance(state, rate):
        def step(_, state):
            parameters, mean, square, count = state
            slope = jax.grad(loss)(parameters)
            mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
            size = jnp.sqrt(square / (1 - 0.999**count)) + 1e-12
            return parameters - rate * mean / (1 - 0.9**count) / size, mean, square, count + 1

        return jax.lax.fori_loop(0, _ADAM_STEPS // _CHECKS, step, state)

    first = jnp.array([line.gamma * line.mask[0], line.bias])
    start = first, 0 * first, 0 * first, jnp.array(1.0, jnp.float64)
    jax.block_until_ready(advance(start, 0.0))
    return start, lambda state, rate: jax.block_until_ready(advance(state, rate))


def speed():
    columns = (
        "error to reach",
        "ours",
        "Adam in JAX",
        "its rate",
        "ratio",
        "our whole training",
        "its error",
    )
    heading("Training 50 nodes on 4,000 rows of NARMA10", "mask", *columns)
    for seed in range(3):
        X, y, new, truth = _data("NARMA10", seed)
        model = oe.ReservoirRegressor(oe.DelayReservoir(50), random_state=seed).fit(X, y)
        train = partial(oe.train_mask, model, X, y, progress=False)
        whole, trained = timed(train, 3)
        final = 1 - trained.score(new, truth)
        start, advance = _adam(model.reservoir_, X, y, model.washout_)
        checks = []
        for rate in _RATES:
            state, spent = start, 0.0
            for _ in range(_CHECKS):
                started = time.perf_counter()
                state = advance(state, rate)
                spent += time.perf_counter() - started
                mask, bias = np.array(state[0])
                peer = oe.ReservoirRegressor(oe.DelayReservoir(50, mask=mask, bias=bias, gamma=1))
                checks.append((spent, 1 - peer.fit(X, y).score(new, truth), rate))
                if checks[-1][1] <= final:
                    break
        goal = 1.1 * max(final, min(error for _, error, _ in checks))
        theirs, _, rate = min(check for check in checks if check[1] <= goal)
        steps = next(
            n for n in (*range(4, 60, 2), 100) if 1 - train(steps=n).score(new, truth) <= goal
        )
        ours = timed(partial(train, steps=steps), 3)[0]
        row(
            seed,
            goal,
            duration(ours),
            duration(theirs),
            rate,
            ratio(theirs, ours),
            duration(whole),
            final,
        )


MEASURES = [accuracy, large, speed]
