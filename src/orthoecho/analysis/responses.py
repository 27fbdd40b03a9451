"""States to analyse, whether simulated or measured."""

import numpy as np

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import check_number, draw_seed
from orthoecho.estimator.parts import seeded
from orthoecho.estimator.targets import check_targets
from orthoecho.reservoir.base import Reservoir

_SETTLING_ROWS = 300


def count_states(source: Reservoir | Data) -> int:
    """How many states a reservoir gives, or how many were measured."""
    return np.shape(
        respond(source, np.arange(2.0), 0) if isinstance(source, Reservoir) else source
    )[-1]


def seed_for(source: Reservoir | Data, random_state: Seed) -> int:
    """The seed that was given, or else the reservoir's."""
    is_own = random_state is None and isinstance(source, Reservoir)
    return draw_seed(source.random_state if is_own else random_state)


def respond(reservoir: Reservoir, signal: Floats, seed: int) -> Floats:
    """The states of a copy of a reservoir, driven by one input."""
    return seeded(reservoir, seed).fit_transform(signal[:, None])


def random_input(n_rows: int, max_lag: int, seed: int) -> Floats:
    """Uniform numbers: ``n_rows`` of them, after enough to settle on and to look back at."""
    check_number("n_rows", n_rows, 100, 10**7, whole=True)
    return np.random.default_rng(seed).uniform(-1, 1, max(max_lag, _SETTLING_ROWS) + n_rows)


def input_and_states(
    source: Reservoir | Data, inputs: Data, n_rows: int, max_lag: int, random_state: Seed
) -> tuple[Floats, Floats]:
    """An input, and the states of its last rows: those with ``max_lag`` inputs before them."""
    skipped = max_lag
    seed = seed_for(source, random_state)
    if inputs is None:
        if not isinstance(source, Reservoir):
            raise ValueError("Measured states need the inputs that drove them: give those too.")
        inputs = random_input(n_rows, max_lag, seed)
        skipped = len(inputs) - n_rows
    signal = check_targets(inputs, len(inputs), "The input")
    if signal.size != len(signal):
        raise ValueError(f"Capacities need one input column, not {signal.shape[1]}.")
    if len(signal) < skipped + 40:
        raise ValueError(f"{len(signal)} rows are too few to look {max_lag} back: lower max_lag.")
    if not isinstance(source, Reservoir) and len(source) != len(signal):
        raise ValueError(f"There are {len(source)} rows of states but {len(signal)} inputs.")
    signal = signal.ravel()
    if isinstance(source, Reservoir):
        source = respond(source, signal, seed)
    states = check_targets(source, len(signal), "The states")
    return signal, states.reshape(len(signal), -1)[skipped:]
