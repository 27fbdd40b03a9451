"""Several reservoirs as one."""

from collections.abc import Sequence

from orthoecho.core.arrays import Floats, Seed
from orthoecho.core.checks import check_choice
from orthoecho.estimator.parts import part_with_memory, saved_part, seeded
from orthoecho.reservoir.base import Reservoir, random_stream
from orthoecho.stages import Branches, Stages
from orthoecho.store.findings.expansions import StackFindings

# A later layer is standardised on the earlier one's response to at most this many values.
_MOST_STATE_VALUES = 4_000_000


class ReservoirStack(Reservoir[StackFindings]):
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

    References
    ----------
    Gallicchio, Micheli and Pedrelli (2017), "Deep reservoir computing: a critical experimental
    analysis", Neurocomputing 268, 87.

    Examples
    --------
    >>> from orthoecho import DelayReservoir
    >>> ReservoirStack([DelayReservoir(20), DelayReservoir(30)]).fit_transform([[0], [1]]).shape
    (2, 50)
    """

    schema = StackFindings

    def __init__(
        self, layers: Sequence[Reservoir], *, arrangement: str = "series", random_state: Seed = None
    ) -> None:
        self.layers = layers
        self.arrangement = arrangement
        self.random_state = random_state

    def remembers(self) -> bool:
        return part_with_memory(self.layers) is not None

    def settling_rows(self) -> int:
        rows = [layer.settling_rows() for layer in self.layers_]
        return sum(rows) if self._in_series else max(rows)

    def _numeric_stages(self) -> Stages:
        *earlier, stages = lists = tuple(layer.stages_ for layer in self.layers_)
        if not self._in_series:
            return (Branches(lists),)
        for own in reversed(earlier):
            stages = (*own, Branches(((), stages)))
        return stages

    def _findings(self) -> StackFindings:
        return StackFindings(tuple(map(saved_part, self.layers_)), self._in_series)

    def _adopt(self, stages: Stages, findings: StackFindings, parts: Sequence[Reservoir]) -> None:
        self.layers_, self._in_series = list(parts), findings.in_series

    def _build(self, X: Floats, weights: Floats | None, seed: int) -> None:
        check_choice("arrangement", self.arrangement, ("series", "parallel"))
        layers = self.layers if isinstance(self.layers, list | tuple) else []
        if not layers or not all(isinstance(layer, Reservoir) for layer in layers):
            raise ValueError("layers must be a list of one or more reservoirs.")
        self.layers_, self._in_series = [], self.arrangement == "series"
        for index, given in enumerate(layers):
            layer = seeded(given, int(random_stream(seed, index).integers(2**31))).fit(X)
            self.layers_.append(layer)
            if self._in_series and index < len(layers) - 1:
                X = layer.transform(X[: max(1000, _MOST_STATE_VALUES // layer.n_states_)])
