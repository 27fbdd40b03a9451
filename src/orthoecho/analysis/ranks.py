"""In how many directions a reservoir's responses differ."""

import math

import numpy as np

from orthoecho.analysis.responses import count_states, respond, seed_for
from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import check_choice, check_number, draw_seed
from orthoecho.estimator.targets import check_targets
from orthoecho.reservoir.base import Reservoir

_RUN_LENGTH = 30


def rank_inputs(kind: str, n_runs: int, length: int, random_state: Seed = None) -> Floats:
    """The input that measures a rank: ``n_runs`` runs of ``length`` rows, one after another.

    For "kernel" the runs are all different. For "generalisation" their last three rows agree.
    Keep the states of each run's last row.

    Parameters
    ----------
    kind : {"kernel", "generalisation"}
    n_runs, length : int
    random_state : int, optional

    Returns
    -------
    ndarray of shape (n_runs × length,)
    """
    check_choice("kind", kind, ("kernel", "generalisation"))
    runs = np.random.default_rng(draw_seed(random_state)).uniform(-1, 1, (n_runs, length))
    if kind == "generalisation":
        runs[:, -3:] = runs[0, -3:]
    return runs.ravel()


def _rank(kind: str, source: Reservoir | Data, tolerance: float, random_state: Seed) -> int:
    check_number("tolerance", tolerance, 0, 1)
    if isinstance(source, Reservoir):
        seed = seed_for(source, random_state)
        runs = rank_inputs(kind, 2 * count_states(source) + 1, _RUN_LENGTH, seed)
        source = respond(source, runs, seed)[_RUN_LENGTH - 1 :: _RUN_LENGTH]
    states = check_targets(source, len(source), "The states")
    values = np.linalg.svd(states - states.mean(axis=0), compute_uv=False)
    return int(np.sum(values > tolerance * np.linalg.norm(states) / math.sqrt(states.shape[1])))


def kernel_rank(
    source: Reservoir | Data, *, tolerance: float = 1e-3, random_state: Seed = None
) -> int:
    """In how many directions the responses to different inputs differ. High is good.

    Parameters
    ----------
    source : reservoir, or array-like of shape (n_runs, n_states)
        Measured states are the responses to ``rank_inputs``.
    tolerance : float
        A direction counts if it varies by more than this share of the states' own size.
    random_state : int, optional
        Seeds the input. By default, the reservoir's seed.

    Returns
    -------
    int

    References
    ----------
    Legenstein and Maass (2007), "Edge of chaos and prediction of computational performance for
    neural circuit models", Neural Networks 20, 323.
    """
    return _rank("kernel", source, tolerance, random_state)


def generalisation_rank(
    source: Reservoir | Data, *, tolerance: float = 1e-3, random_state: Seed = None
) -> int:
    """As ``kernel_rank``, for inputs that differ only in their past. Low is good.

    Parameters
    ----------
    source : reservoir, or array-like of shape (n_runs, n_states)
        Measured states are the responses to ``rank_inputs``.
    tolerance : float
        A direction counts if it varies by more than this share of the states' own size.
    random_state : int, optional
        Seeds the input. By default, the reservoir's seed.

    Returns
    -------
    int

    References
    ----------
    Legenstein and Maass (2007), "Edge of chaos and prediction of computational performance for
    neural circuit models", Neural Networks 20, 323.
    """
    return _rank("generalisation", source, tolerance, random_state)
