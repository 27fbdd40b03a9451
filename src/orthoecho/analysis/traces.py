"""A physical delay reservoir: its simulated twin, its drive signal and its recorded trace."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orthoecho.analysis.alignment import align
from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import check_number
from orthoecho.core.files import PathLike, atomic_write
from orthoecho.estimator.targets import check_targets
from orthoecho.reservoir.delay import DelayReservoir

_MOST_SAMPLES = 500_000_000
_LONGEST_STEP = 0.1
_FINE = 8


@dataclass(frozen=True)
class Setup:
    """A set-up in physical units.

    Parameters
    ----------
    response_time, delay, mask_period : float
        In seconds. The mask period is the time given to one input row.
    n_nodes : int

    Examples
    --------
    >>> twin = Setup(response_time=1e-6, delay=10.2e-6, mask_period=10e-6, n_nodes=50).twin()
    >>> round(twin.theta, 6), twin.delay_offset
    (0.2, 1.0)
    """

    response_time: float
    delay: float
    mask_period: float
    n_nodes: int

    def __post_init__(self) -> None:
        for name in ("response_time", "delay", "mask_period"):
            check_number(name, getattr(self, name), 0, above=True)
        check_number("n_nodes", self.n_nodes, 1, whole=True)

    @property
    def node_time(self) -> float:
        """θ in seconds."""
        return self.mask_period / self.n_nodes

    def twin(self, **settings: Any) -> DelayReservoir:
        """The reservoir that simulates it, with the delay right to a fiftieth of θ.

        Parameters
        ----------
        **settings
            Further parameters of ``DelayReservoir``, such as ``beta``.

        Returns
        -------
        DelayReservoir
            Not yet fitted.
        """
        theta, laps = self.node_time / self.response_time, self.delay / self.node_time
        steps = math.ceil(theta / _LONGEST_STEP - 1e-9)
        while abs(round(laps * steps) / steps - laps) > 0.02:
            steps += 1
        offset = round(laps * steps) / steps - self.n_nodes
        physical: dict[str, Any] = {
            "theta": theta,
            "delay_offset": offset,
            "oversampling": steps,
            "integrator": "heun",
            "mask": "uniform",
        }
        return DelayReservoir(self.n_nodes, **(physical | settings))

    def drive(
        self, reservoir: DelayReservoir, X: Data, sample_rate: float, path: PathLike | None = None
    ) -> Floats:
        """γJ + bias of a fitted reservoir, sampled for a waveform generator.

        Parameters
        ----------
        reservoir : fitted DelayReservoir
            The twin.
        X : array-like of shape (n_rows, n_inputs)
        sample_rate : float
            In hertz.
        path : str or path, optional
            Also write it there: as ``.npy``, or else as one number a line.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        held = self._checked(reservoir).drive_values(X).ravel()
        per_node = self._samples_per_node(sample_rate, len(held))
        middles = (np.arange(round(len(held) * per_node)) + 0.5) / per_node
        waveform = held.take(middles.astype(np.int64), mode="clip")
        if path is not None:
            with atomic_write(path) as file:
                if str(path).endswith(".npy"):
                    np.save(file, waveform)
                else:
                    np.savetxt(file, waveform, "%.9g")
        return waveform

    def simulate(
        self,
        reservoir: DelayReservoir,
        X: Data,
        sample_rate: float,
        *,
        noise: float = 0.0,
        random_state: Seed = None,
    ) -> Floats:
        """The twin's output as an oscilloscope would sample it, from the start of the first row.

        Parameters
        ----------
        reservoir : fitted DelayReservoir
            The twin.
        X : array-like of shape (n_rows, n_inputs)
        sample_rate : float
            In hertz.
        noise : float
            The deviation of Gaussian noise on each sample.
        random_state : int, optional

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        fine = self._fine_response(reservoir, X)
        per_node = self._samples_per_node(sample_rate, len(fine) / _FINE)
        times = np.arange(0, len(fine) - 1, _FINE / per_node)
        trace = np.interp(times, np.arange(len(fine)), fine)
        return trace + noise * np.random.default_rng(random_state).normal(size=len(trace))

    def recover(
        self, trace: Data | PathLike, sample_rate: float, reservoir: DelayReservoir, X: Data
    ) -> Floats:
        """Turn a recorded trace into states of shape (n_rows, n_nodes), for any readout.

        Where the run starts, whether it is inverted, and any slow drift of the clocks are found by
        matching the trace with the twin's response to X.

        Parameters
        ----------
        trace : array-like of shape (n_samples,), or path
            A path names a table whose last column it is.
        sample_rate : float
            In hertz.
        reservoir : fitted DelayReservoir
            The twin, with the mask that drove the set-up.
        X : array-like of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows, n_nodes)
            In the trace's units, the right way up.
        """
        if isinstance(trace, str | os.PathLike):
            from orthoecho.tables.reading import read_table

            table = read_table(trace)
            trace = table.numbers(table.find("last"))
        trace = check_targets(trace, len(trace), "The trace").ravel()
        expected = self.simulate(reservoir, X, sample_rate)
        per_node = self._samples_per_node(sample_rate, 1)
        start, stretch, sign = align(trace, expected, per_node)
        times = start + stretch * per_node * np.arange(1, len(X) * self.n_nodes + 1)
        if times[0] < -1 or times[-1] > len(trace) + 1:
            raise ValueError(
                "The trace does not cover all the rows: record for longer, or give fewer."
            )
        return sign * np.interp(times, np.arange(len(trace)), trace).reshape(len(X), self.n_nodes)

    def _checked(self, reservoir: DelayReservoir) -> DelayReservoir:
        is_fitted = isinstance(reservoir, DelayReservoir) and reservoir.__sklearn_is_fitted__()
        if not is_fitted or reservoir.n_states_ != self.n_nodes:
            raise ValueError(
                f"Give a fitted reservoir of {self.n_nodes} nodes, such as twin().fit(X)."
            )
        return reservoir

    def _samples_per_node(self, sample_rate: float, n_nodes: float) -> float:
        check_number("sample_rate", sample_rate, 0, above=True)
        per_node = sample_rate * self.node_time
        if per_node < 1 - 1e-9:
            raise ValueError(
                f"{sample_rate:g} Hz skips virtual nodes: use {1 / self.node_time:g} or more."
            )
        check_number("The number of samples", per_node * n_nodes, 0, _MOST_SAMPLES)
        return per_node

    def _fine_response(self, reservoir: DelayReservoir, X: Data) -> Floats:
        """x at eighths of θ: the same line, with each node split into eight."""
        line = self._checked(reservoir).line_
        fine = replace(
            line, mean=np.zeros(1), deviation=np.ones(1), mask=np.ones((1, _FINE)), gamma=1.0,
            bias=np.zeros(_FINE), theta=line.theta / _FINE, delay_steps=line.delay_steps * _FINE,
            input_delays=line.input_delays[:0], delayed_masks=np.empty((0, 1, _FINE)),
            separated=False, input_converter=None, output_converter=None, input_noise=0.0,
            state_noise=0.0,
        )  # fmt: skip
        return np.append(line.rest, fine.start(0).apply(reservoir.drive_values(X).reshape(-1, 1)))
