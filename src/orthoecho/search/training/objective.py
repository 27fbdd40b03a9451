"""A line's squared error under its best linear readout, which is solved out at every point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.threads import in_threads
from orthoecho.search.training.design import Design
from orthoecho.search.training.runs import Items, Run, jacobians
from orthoecho.search.training.steadiness import Probe
from orthoecho.solvers.gauss_newton import Linearisation
from orthoecho.stages import DelayLine
from orthoecho.stages.delay_line import Converter

_NUDGE = 1e-7


class Fit(NamedTuple):
    """A line and its readout."""

    parameters: Floats
    loss: float  # With the penalties, and summed over the items that are not held out.
    held_out_error: float  # Over the targets' variance.
    line: DelayLine
    weights: Floats  # Of the constant, and then of the features less ``shift``.
    shift: Floats
    factor: Floats  # Cholesky's, of the readout's normal equations.


@dataclass(frozen=True)
class Objective:
    """A ``LeastSquares`` problem."""

    design: Design
    free: Callable[[], Integers]  # The parameters that the next step may move.
    noise: float = 0.0  # The readout is penalised as if the features had noise of this deviation.
    stiffness: float = 0.0  # Of springs that pull the masks to their levels.
    probe: Probe | None = None  # Which a line must pass.

    def at(self, parameters: Floats) -> Fit | None:
        """Run the line over all the rows, and fit its readout to those that are not held out."""
        design = self.design
        try:
            line = design.line(parameters := design.allowed(parameters))
            if self.probe and not self.probe.passes(line):
                return None
            (learned, held), shift = self._products(run := Run(line, design.examples))
        except ValueError, OverflowError:  # It has no rest, or diverges.
            return None
        converter, width = design.start.output_converter, 1 + len(shift)
        rounding = Converter(*run.ends, converter.bits).noise if converter else 0.0
        penalty = (self.noise**2 + rounding**2) * learned[0, 0]
        system = learned[:width, :width] + penalty * np.diag(np.arange(width) > 0)
        factor, weights, failed = lapack.dposv(system, learned[:width, width:], lower=True)
        if failed or not np.isfinite(weights).all():
            return None
        # These turn a row of 1, features and targets into its residuals.
        misses, size = np.vstack([-weights, np.eye(weights.shape[1])]), np.square(weights[1:]).sum()
        loss = np.vdot(misses, learned @ misses) + penalty * size
        loss += self.stiffness * np.square(self._stretches(parameters)).sum()
        error = np.vdot(misses, held @ misses) / held[0, 0] if held.ndim else np.nan
        error = (error + rounding**2 * size) / weights.shape[1]
        return Fit(parameters, float(loss), float(error), line, weights, shift, factor)

    def linearise(self, fit: Fit) -> Linearisation:
        """Take from the Jacobian what the readout can do by itself (Kaufman, 1975)."""
        design, examples, free = self.design, self.design.examples, self.free()
        entries, settings = np.split(free, [free.searchsorted(design.n_entries)])
        nudges = _NUDGE * (settings[:, None] == np.arange(len(fit.parameters)))
        nudged = [design.line(fit.parameters + one) for one in nudges]

        def products(block: Items) -> tuple[Floats, Floats, Floats]:
            items, (features, jacobian) = block
            roots = np.sqrt(examples.weights[items] * ~examples.is_held[items])[:, None]
            features = np.column_stack([np.ones(len(features)), features - fit.shift]) * roots
            residuals = examples.targets[items] * roots - features @ fit.weights
            jacobian = jacobian * roots[..., None]
            stacked, wide = jacobian.reshape(-1, len(free)), jacobian.reshape(len(features), -1)
            return stacked.T @ stacked, residuals.ravel() @ stacked, features.T @ wide

        blocks = jacobians(fit.line, examples, fit.weights[1:], entries, nudged, _NUDGE)
        parts = in_threads(products, blocks, examples.targets.size * len(free) ** 2)
        curvature, pull, overlaps = sums = next(parts)
        for part in parts:
            for total, own in zip(sums, part, strict=True):
                total += own
        explained = blas.dtrsm(1.0, fit.factor, overlaps.T, side=1, lower=True, trans_a=True)
        explained = explained.T.reshape(-1, len(free))
        curvature -= explained.T @ explained
        curvature[np.diag_indices(len(free))] += self.stiffness * (free < design.n_mask_entries)
        pull += self.stiffness * self._stretches(fit.parameters)[free]
        moves = ~((fit.parameters[free] >= design.ceilings[free]) & (pull > 0))
        return Linearisation(free[moves], curvature[moves][:, moves], pull[moves])

    def _stretches(self, parameters: Floats) -> Floats:
        return self.design.rounded(parameters) - parameters if self.stiffness else 0 * parameters

    def _products(self, run: Run) -> tuple[list[Floats], Floats]:
        """ZᵀZ of the items that teach and of those held out, for Z = [1, features − shift, y]."""
        examples, sums, shift = self.design.examples, [np.zeros(())] * 2, np.empty(0)
        for items, (features,) in run.features():
            shift = shift if len(shift) else features[-1].copy()
            rows = np.column_stack(
                [np.ones(len(features)), features - shift, examples.targets[items]]
            )
            rows *= np.sqrt(examples.weights[items])[:, None]
            for side, is_own in enumerate([~examples.is_held[items], examples.is_held[items]]):
                if is_own.any():
                    own = rows if is_own.all() else rows[is_own]
                    sums[side] = sums[side] + own.T @ own
        return sums, shift
