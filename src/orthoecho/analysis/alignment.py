"""Find where a recorded trace holds an expected one, though the clocks differ."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from orthoecho.core.arrays import Floats

# The traces are matched in pieces of about this many virtual nodes.
_PIECE_NODES = 20_000
# From one piece to the next, the match may move this many nodes.
_SLIP_NODES = 8
_LEAST_CORRELATION = 0.2


class Alignment(NamedTuple):
    """expected[t] matches sign · trace[start + stretch · t]."""

    start: float
    stretch: float
    sign: float


def align(trace: Floats, expected: Floats, samples_per_node: float) -> Alignment:
    """Seek the first piece everywhere, and each later one near where the last was found."""
    # Changes over one node carry the mask's sharp pattern, and no offset.
    lag, margin = max(1, round(samples_per_node)), round(_SLIP_NODES * samples_per_node)
    seen = np.pad(trace[lag:] - trace[:-lag], 2 * margin)
    wanted = expected[lag:] - expected[:-lag]
    n_pieces = max(1, round(len(wanted) / samples_per_node / _PIECE_NODES))
    first, *later = pieces = np.array_split(np.arange(len(wanted)), n_pieces)
    position, sign = _best_match(seen, wanted[first], None)
    shifts = [position - 2 * margin]
    for piece in later:
        begin = max(0, piece[0] + round(shifts[-1]) + margin)
        window = seen[begin : begin + len(piece) + 2 * margin]
        shifts.append(begin + _best_match(window, wanted[piece], sign)[0] - piece[0] - 2 * margin)
    if not later:
        return Alignment(shifts[0], 1.0, sign)
    drift, start = np.polyfit([piece.mean() for piece in pieces], shifts, 1).tolist()
    return Alignment(start, 1 + drift, sign)


def _best_match(window: Floats, piece: Floats, sign: float | None) -> tuple[float, float]:
    """Where in the window the piece begins, to a fraction of a sample, and which way up."""
    if len(window) < len(piece) + 2:
        raise ValueError("The trace is shorter than the rows: check sample_rate, or record more.")
    matches = signal.correlate(window, piece, "valid")
    sign = sign or float(np.sign(matches[np.abs(matches).argmax()]))
    peak = 1 + int((sign * matches[1:-1]).argmax())
    before, best, after = sign * matches[peak - 1 : peak + 2]
    perfect = np.linalg.norm(window[peak : peak + len(piece)]) * np.linalg.norm(piece)
    if not best > _LEAST_CORRELATION * perfect:
        raise ValueError("The trace does not match the twin: check sample_rate, the mask and X.")
    # The top of the parabola through the three.
    return float(peak + (before - after) / (2 * (before - 2 * best + after))), sign
