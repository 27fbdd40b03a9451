"""Linear models of any order from one singular value decomposition.

The states are the combinations of past rows that best predict the future outputs, apart from the
future inputs. See Van Overschee and De Moor (1994), "N4SID", Automatica 30.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import column_scaling
from orthoecho.stages import StateSpace

_HORIZON, _MOST_WINDOWS, _MOST_COLUMNS = 64, 8000, 400
_WINDOWS_A_COLUMN = 4
# Keeps the regressions from amplifying frequencies that the input lacks.
_RIDGE = 1e-6


def estimates(pieces: list[Floats], n_outputs: int, orders: Iterable[int]) -> Iterator[StateSpace]:
    """A model of each order that the rows can support. It may be unstable, and B is rough."""
    centre, deviation = column_scaling(np.concatenate(pieces))
    if not (deviation[:n_outputs].any() and deviation[n_outputs:].any()):
        return
    scale, width = np.where(deviation > 0, deviation, 1.0), len(centre)
    if (windows := _windows(pieces)) is None:
        return
    horizon = windows.shape[1] // 2
    flat = ((windows - centre) / scale).reshape(len(windows), -1)
    flat = np.column_stack([flat, np.ones(len(flat))])
    gram, one = flat.T @ flat / len(flat), [flat.shape[1] - 1]
    # From here on, a signal is a row of weights on a window's values.
    places = np.arange(2 * horizon * width).reshape(-1, width)
    pick = np.eye(len(gram))

    def regress(targets: Floats, on: Floats) -> tuple[Floats, Floats]:
        moments = on @ gram
        system = moments @ on.T + _RIDGE * np.eye(len(on))
        weights = np.linalg.solve(system, moments @ targets.T).T
        return weights, targets - weights @ on

    past, following = pick[places[:horizon].ravel()], pick[places[1 : horizon + 1].ravel()]
    inputs = pick[np.append(places[horizon:, n_outputs:], one)]
    outputs = pick[places[horizon:, :n_outputs].ravel()]
    weights = regress(outputs, np.vstack([past, inputs]))[0][:, : len(past)]
    foreseen = regress(weights @ past, inputs)[1]
    variances, directions = np.linalg.eigh(foreseen @ gram @ foreseen.T)
    for order in orders:
        if order > len(variances) - n_outputs or variances[-order] < 1e-14 * max(variances[-1], 1):
            continue
        sizes = np.sqrt(variances[-order:])
        to_state = (directions[:, -order:] / sizes).T @ weights
        variables = np.vstack([to_state @ past, inputs[: width - n_outputs], pick[one]])
        results = np.vstack([outputs[:n_outputs], to_state @ following])
        matrices, residuals = regress(results, variables)
        gain = regress(residuals[n_outputs:], residuals[:n_outputs])[0]
        # The regression's poles are far off where the input has a narrow band. Those from the
        # shift between the rows of [C; CA; CA²; …] are not.
        observability = directions[:, -order:] * sizes
        matrices[:n_outputs, :order] = observability[:n_outputs]
        earlier, later = observability[:-n_outputs], observability[n_outputs:]
        matrices[n_outputs:, :order] = np.linalg.lstsq(earlier, later)[0]
        yield StateSpace(
            centre, scale, matrices, gain, projection=np.zeros((0, len(variables))),
            limits=np.zeros(0), terms=np.zeros((0, 0), np.int16),
        )  # fmt: skip


def _windows(pieces: list[Floats]) -> Floats | None:
    """Windows of a past and a future, as long as the rows allow, spread over the pieces."""
    sizes, width = np.array([len(piece) for piece in pieces]), pieces[0].shape[1]
    for length in range(2 * min(_HORIZON, max(_MOST_COLUMNS // (2 * width), 2)), 3, -2):
        counts = np.maximum(sizes - length + 1, 0)
        if counts.sum() >= max(_WINDOWS_A_COLUMN * length * width, sizes.sum() / 2):
            edges = np.append(0, counts.cumsum())
            chosen = np.linspace(0, edges[-1] - 1, min(edges[-1], _MOST_WINDOWS)).astype(int)
            groups = np.split(chosen, np.searchsorted(chosen, edges[1:-1]))
            return np.concatenate([
                sliding_window_view(piece, length, axis=0)[group - first].transpose(0, 2, 1)
                for piece, group, first in zip(pieces, groups, edges[:-1], strict=True)
                if len(group)
            ])  # fmt: skip
    return None
