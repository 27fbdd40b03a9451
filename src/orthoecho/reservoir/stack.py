"""Several reservoirs as one."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from orthoecho.core.arrays import Floats, Seed
from orthoecho.core.checks import check_choice
from orthoecho.core.compiled.machine import Machine, beside, chain, identity
from orthoecho.reservoir.base import Reservoir, State

# A later layer is standardised on the earlier one's response to at most this many values.
_MOST_STATE_VALUES = 4_000_000


class ReservoirStack(Reservoir):
    """Reservoirs in series or side by side. The output is all their states, in order.

    Parameters
    ----------
    layers : list of reservoirs
    arrangement : {"series", "parallel"}
        In series, each layer's input is the states of the one before. In parallel, all take the
        same input.
    random_state : int, optional
        Gives a different seed to each layer that has none.

    Attributes
    ----------
    layers_ : the fitted layers

    Examples
    --------
    >>> from orthoecho import DelayReservoir
    >>> ReservoirStack([DelayReservoir(20), DelayReservoir(30)]).fit_transform([[0], [1]]).shape
    (2, 50)
    """

    def __init__(
        self, layers: Sequence[Any], *, arrangement: str = "series", random_state: Seed = None
    ) -> None:
        self.layers = layers
        self.arrangement = arrangement
        self.random_state = random_state

    def start(self, state: State | None = None, noise_stream: int = 0) -> Machine:
        *earlier, machine = (layer.start(None, noise_stream) for layer in self.layers_)
        for own in reversed(earlier):
            if self._is_series:
                machine = chain(own, beside(identity(own.n_outputs), machine))
            else:
                machine = beside(own, machine)
        if state is not None:
            self.restore(machine, state)
        return machine

    def state_of(self, machine: Machine) -> State:
        return {"layers": [layer.state_of(own) for layer, own in self._pairs(machine)]}

    def restore(self, machine: Machine, state: State) -> None:
        shared = {"clock": state["clock"]} if "clock" in state else {}
        for (layer, own), own_state in zip(self._pairs(machine), state["layers"], strict=True):
            layer.restore(own, own_state | shared)

    def settling_rows(self) -> int:
        rows = [layer.settling_rows() for layer in self.layers_]
        return sum(rows) if self._is_series else max(rows)

    @property
    def _is_series(self) -> bool:
        return self.settings_["arrangement"] == "series"

    def _pairs(self, machine: Machine) -> list[tuple[Any, Machine]]:
        """Take apart what ``start`` put together."""
        machines = []
        for _ in self.layers_[1:]:
            own, rest = machine.parts[:2]
            machines.append(own)
            machine = rest.parts.second if self._is_series else rest
        return list(zip(self.layers_, [*machines, machine], strict=True))

    def _build(self, X: Floats) -> None:
        check_choice("arrangement", self.arrangement, ("series", "parallel"))
        layers = self.layers if isinstance(self.layers, list | tuple) else []
        if not layers or not all(isinstance(layer, Reservoir) for layer in layers):
            raise ValueError("layers must be a list of one or more reservoirs.")
        self.layers_ = [clone(layer) for layer in layers]
        for index, layer in enumerate(self.layers_):
            if layer.random_state is None:
                layer.random_state = int(self._rng(index).integers(2**31))
            layer.fit(X)
            if self._is_series and layer is not self.layers_[-1]:
                X = layer.transform(X[: max(1000, _MOST_STATE_VALUES // layer.n_states_)])
        self.n_states_ = sum(layer.n_states_ for layer in self.layers_)
