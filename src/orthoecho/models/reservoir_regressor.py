"""A reservoir with a readout, for time series."""

from collections.abc import Iterator
from statistics import median
from typing import Any, ClassVar, Self

from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.blocks import Block, Source
from orthoecho.core.checks import all_or_nothing, check_number, check_targets, check_weights
from orthoecho.core.compiled.machine import Machine, run_in_blocks
from orthoecho.models.parts import Composite, fit_readout
from orthoecho.models.products import Products, affordable_components, recent_inputs
from orthoecho.models.recordings import check_recordings, is_several, joined, one_for_each
from orthoecho.models.stream import Stream
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.delay import DelayReservoir

# Products must cut the held-out error to this share, to be worth their cost.
_WORTH_PRODUCTS = 0.9


class ReservoirRegressor(RegressorMixin, Composite):
    """y[t] = readout(states[t]), where the states remember the inputs up to t.

    Choose it when the target depends on the history of the inputs. Rows are in time order.
    Neither ``fit`` nor ``predict`` holds the whole state matrix.

    Parameters
    ----------
    reservoir : reservoir, default DelayReservoir()
    readout : regressor, default RidgeReadout()
    washout : int or "auto"
        Rows at the start of each recording whose targets are ignored while the reservoir forgets
        its rest. "auto" follows the reservoir's memory, but takes at most a fifth of the rows.
    degree : int or "auto"
        From 2, the readout also sees products of a few decorrelated components of the states.
        "auto" takes 2 where cross-validation says that it helps, and else 1.
    n_components : int or "auto"
        How many components to multiply. "auto" takes as many as the rows can support.
    recall : float
        The share of those that recall recent inputs. The others are principal components.
    random_state : int, optional
        Seeds the parts that have no seed of their own.

    Attributes
    ----------
    reservoir_, readout_ : the fitted parts
    washout_, degree_ : int
    state_ : dict
        Where the last training recording ended, and so where ``predict`` starts.

    Examples
    --------
    >>> from orthoecho import narma10, nmse
    >>> X, y = narma10(6000, random_state=0)
    >>> model = ReservoirRegressor(random_state=0).fit(X[:4000], y[:4000])
    >>> nmse(y[4000:], model.predict(X[4000:])) < 0.06
    True
    """

    _default_parts: ClassVar = {"reservoir": DelayReservoir, "readout": RidgeReadout}

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        washout: int | str = "auto",
        degree: int | str = 1,
        n_components: int | str = "auto",
        recall: float = 0.7,
        random_state: Seed = None,
    ) -> None:
        self.reservoir = reservoir
        self.readout = readout
        self.washout = washout
        self.degree = degree
        self.n_components = n_components
        self.recall = recall
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the readout. Each recording starts from rest.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs), or a list of them
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), or a list of them
        sample_weight : array-like of shape (n_rows,), or a list of them, optional
        """
        recordings = check_recordings(self, X, reset=True)
        self.reservoir_ = self.part("reservoir").fit(joined(recordings))
        self.washout_ = self.washout_for(self.reservoir_.settling_rows(), [*map(len, recordings)])
        targets = [
            check_targets(values, len(rows), unused_rows=self.washout_)
            for values, rows in zip(one_for_each("y", y, X), recordings, strict=True)
        ]
        if len({values.shape[1:] for values in targets}) > 1:
            raise ValueError("The recordings of y differ in their columns: give each the same.")
        weights = _check_weights(sample_weight, X, recordings, self.washout_)
        self.output_shape_ = targets[0].shape[1:]
        self._fit_readout(list(map(Block, recordings, targets, weights)))
        if isinstance(self.readout_, RidgeReadout):
            self.readout_.compact()
        return self

    def predict(self, X: Data, warmup: Data = None) -> Any:
        """Predict rows that follow the training data, or that follow ``warmup``.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs), or a list of them
            Each recording is predicted as if it had been given alone.
        warmup : array-like of shape (n_earlier_rows, n_inputs), or a list of them, optional
            The rows before X, which are run from rest. With no rows, X starts from rest.
        """
        check_is_fitted(self)
        recordings = X if is_several(X) else [X]
        predictions = [
            self.stream(earlier).run(rows)
            for rows, earlier in zip(recordings, one_for_each("warmup", warmup, X), strict=True)
        ]
        return predictions if is_several(X) else predictions[0]

    def stream(self, warmup: Data = None) -> Stream:
        """Start where ``predict`` would, and carry the state from one call to the next."""
        check_is_fitted(self)
        stream = Stream(self, self.state_ if warmup is None else None)
        if warmup is not None and len(warmup):
            stream.run(warmup)
        return stream

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R² of the predictions, over all the recordings."""
        from sklearn.metrics import r2_score  # Slow to import.

        predictions = self.predict(X)
        if is_several(X):
            y, predictions = joined(list(y)), joined(predictions)
            sample_weight = None if sample_weight is None else joined(list(sample_weight))
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def washout_for(self, settling_rows: int, lengths: list[int]) -> int:
        """The washout on recordings of these lengths, for a reservoir that settles so soon."""
        check_number("washout", self.washout, 0, whole=True, also=["auto"])
        shortest = min(lengths)
        if isinstance(self.washout, str):
            return min(settling_rows, int(median(lengths)) // 5, shortest // 2)
        if self.washout >= shortest:
            which = "the data" if len(lengths) == 1 else f"recording {lengths.index(shortest)}"
            raise ValueError(
                f"washout={self.washout} leaves none of the {shortest} rows of {which} to fit: "
                "lower it, or use washout='auto'."
            )
        return int(self.washout)

    def expansion(self, reservoir: Machine) -> Machine:
        """Extend a machine of the reservoir to give the readout's features."""
        return reservoir if self.products_ is None else self.products_.after(reservoir)

    def _fit_readout(self, recordings: list[Block]) -> None:
        check_number("degree", self.degree, 1, 10, whole=True, also=["auto"])
        check_number("n_components", self.n_components, 1, whole=True, also=["auto"])
        check_number("recall", self.recall, 0, 1)
        self.products_: Products | None = None
        self.degree_, readout = 1, self.part("readout")
        if self.degree == "auto":
            is_own_judge = isinstance(readout, RidgeReadout) and readout.alpha == "auto"
            judge = readout if is_own_judge else RidgeReadout()
            linear = clone(judge).fit_blocks(self._features(recordings))
            self._add_products(recordings, 2)
            self.readout_ = judge.fit_blocks(self._features(recordings))
            if self.readout_.validation_error_ > _WORTH_PRODUCTS * linear.validation_error_:
                self.products_, self.degree_, self.readout_ = None, 1, linear
            if is_own_judge:
                return
        elif self.degree != 1:
            self._add_products(recordings, int(self.degree))
        self.readout_ = fit_readout(readout, self._features(recordings))

    def _add_products(self, recordings: list[Block], degree: int) -> None:
        n_rows = sum(len(recording.features) - self.washout_ for recording in recordings)
        is_automatic = self.n_components == "auto"
        count = affordable_components(degree, n_rows) if is_automatic else int(self.n_components)
        count = min(count, self.reservoir_.n_states_)
        n_lags = int(self.recall * (count - 1)) // self.n_features_in_
        recalling = self._features(
            [r._replace(targets=recent_inputs(r.features, max(n_lags, 1))) for r in recordings]
        )
        self.products_ = Products.of(recalling, n_lags * self.n_features_in_, count, degree)
        self.degree_ = degree

    def _features(self, recordings: list[Block]) -> Source:
        """The readout's features after the washout. Reading them to the end sets ``state_``."""
        reservoir, washout = self.reservoir_, self.washout_
        width = reservoir.n_states_ + (0 if self.products_ is None else len(self.products_.terms))

        def read() -> Iterator[Block]:
            for index, recording in enumerate(recordings):
                own, rows = reservoir.start(noise_stream=2 * index), recording.features
                machine = self.expansion(own)
                for _ in run_in_blocks(machine, rows[:washout]):
                    pass
                for span, states in run_in_blocks(machine, rows, washout):
                    yield recording.rows(span)._replace(features=states)
            self.state_ = reservoir.state_of(own)

        n_rows = sum(len(recording.features) - washout for recording in recordings)
        return Source(read, n_rows, width, recordings[0].targets.shape[1:])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        # Its checks score on rows in no time order, which start from the wrong state.
        tags.regressor_tags.poor_score = True
        return tags


def _check_weights(
    sample_weight: Data, X: Data, recordings: list[Floats], washout: int
) -> list[Any]:
    """Check each recording's weights, some of which must be positive after the washout."""
    if sample_weight is None:
        return [None] * len(recordings)
    parts = zip(one_for_each("sample_weight", sample_weight, X), recordings, strict=True)
    weights: list[Any] = [check_weights(part, len(rows), may_be_zero=True) for part, rows in parts]
    if not any(part[washout:].any() for part in weights):
        raise ValueError("Every sample weight after the washout is zero: make some positive.")
    return weights
