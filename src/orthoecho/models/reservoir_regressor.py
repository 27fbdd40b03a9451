"""A reservoir with a readout, for time series."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Any, ClassVar, Self

from sklearn.base import RegressorMixin, clone
from sklearn.utils import Tags

from orthoecho.core.arrays import Data, Floats, Frame, Seed, is_frame
from orthoecho.core.blocks import Block
from orthoecho.core.checks import check_number, check_weights
from orthoecho.core.recordings import as_table, is_several, joined, one_for_each
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.parts import (
    Composite,
    fit_readout,
    part_with_memory,
    saved_part,
    stages_of,
)
from orthoecho.estimator.protocols import Predictor
from orthoecho.estimator.targets import check_targets
from orthoecho.models.lazy_onset import LazyOnset
from orthoecho.models.products import affordable_components, product_stage, recent_inputs
from orthoecho.models.responses import Responses
from orthoecho.models.restarts import Restarts
from orthoecho.models.stream import Stream
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.base import Reservoir, checked_reservoir
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages import Stages
from orthoecho.stages.onset import split_onset
from orthoecho.store.findings.models import ReservoirRegressorFindings
from orthoecho.store.saved import Findings

# Products must cut the held-out error to this share, to be worth their cost.
_WORTH_PRODUCTS = 0.9
_MOST_SETTLING = 100


class ReservoirRegressor(RegressorMixin, Composite[ReservoirRegressorFindings]):
    """y[t] = readout(states[t]), where the states remember the inputs up to t.

    Choose it when the target depends on the history of the inputs. Rows are in time order.
    Neither ``fit`` nor ``predict`` holds the whole state matrix. After a start from rest, an onset
    stage corrects the readout until the reservoir has settled.

    Parameters
    ----------
    reservoir : reservoir, default DelayReservoir()
    readout : regressor, default RidgeReadout()
    washout : int or "auto"
        Rows at the start of each recording that the readout ignores while the reservoir forgets
        its rest. "auto" follows the reservoir's memory, but takes at most a fifth of the rows.
        With several recordings, the onset learns from these rows' targets, unless they are NaN.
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
    validation_error_ : float or None
        The readout's NMSE on held-out stretches, after the washout. None if it holds none out, as
        with a given penalty.
    onset_ : LazyOnset
        Its ``n_rows`` rows after rest are corrected. It is fitted when it is first needed.
    state_ : dict
        Where the last training recording ended, and so where ``predict`` starts.

    References
    ----------
    Jaeger (2001), "The 'echo state' approach to analysing and training recurrent neural networks",
    GMD Report 148.

    Appeltant and others (2011), "Information processing using a single dynamical node as complex
    system", Nature Communications 2, 468.

    Examples
    --------
    >>> from orthoecho import narma10, nmse
    >>> X, y = narma10(6000, random_state=0)
    >>> model = ReservoirRegressor(random_state=0).fit(X[:4000], y[:4000])
    >>> nmse(y[4000:], model.predict(X[4000:])) < 0.06
    True
    """

    schema: ClassVar[type[Findings]] = ReservoirRegressorFindings
    default_parts: ClassVar = {"reservoir": DelayReservoir, "readout": RidgeReadout}

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        readout: Predictor | None = None,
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
        X : array-like of shape (n_rows, n_inputs), or a list of recordings
            A recording is such a table, or a 1-D array. A DataFrame may hold text, categories and
            gaps.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), or a list of them
        sample_weight : array-like of shape (n_rows,), or a list of them, optional

        Returns
        -------
        self
        """
        count = len(X) if is_several(X, y=y) else None
        recordings = (
            self._learn_recordings(X) if count else [self._learn_inputs(X, in_time_order=True)]
        )
        self.reservoir_ = checked_reservoir(self.part("reservoir")).fit(joined(recordings))
        settling_rows = self.reservoir_.settling_rows()
        self.washout_ = self.washout_for(settling_rows, [*map(len, recordings)])
        targets = [
            check_targets(values, len(rows), unused_rows=self.washout_)
            for values, rows in zip(one_for_each("y", y, count), recordings, strict=True)
        ]
        if len({values.shape[1:] for values in targets}) > 1:
            raise ValueError("The recordings of y differ in their columns: give each the same.")
        weights = _check_weights(sample_weight, count, recordings, self.washout_)
        self.output_shape_ = targets[0].shape[1:]
        self._fit_readout(blocks := list(map(Block, recordings, targets, weights, strict=True)))
        stages = self.expansion_stages(), self.readout_stages()
        # A longer washout says that it settles more slowly than its rest suggests.
        settling_rows = settling_rows and max(settling_rows, min(self.washout_, _MOST_SETTLING))
        self.onset_ = LazyOnset.of(Restarts.within(*stages, blocks, self.washout_, settling_rows))
        if isinstance(self.readout_, RidgeReadout):
            self.readout_.compact()
        return self

    @property
    def validation_error_(self) -> float | None:
        """The readout's held-out NMSE, or None if it held no rows out."""
        self._require_fit()
        return getattr(self.readout_, "validation_error_", None)  # It may be another library's.

    def predict(self, X: Data, warmup: Data = None) -> Floats | list[Floats]:
        """Predict rows that follow the training data, or that follow ``warmup``.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs), or a list of them
            Each recording is predicted as if it had been given alone. A model from
            ``orthoecho fit`` groups and orders a table's rows as ``orthoecho predict`` does.
        warmup : array-like of shape (n_earlier_rows, n_inputs), or a list of them, optional
            The rows before X, which are run from rest. With no rows, X starts from rest.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs), or a list of them
        """
        self._require_fit()
        if is_frame(X) and (self.encoding.group or self.encoding.timing):
            return self._predict_table(X, warmup)
        if not is_several(X, n_inputs=self.n_features_in_):
            return self.stream(warmup).run(X)
        earlier = one_for_each("warmup", warmup, len(X))
        return [
            self.stream(before if before is None else as_table(before)).run(as_table(rows))
            for rows, before in zip(X, earlier, strict=True)
        ]

    def stream(self, warmup: Data = None) -> Stream:
        """Start where ``predict`` would, and carry the state from one call to the next.

        Parameters
        ----------
        warmup : array-like of shape (n_earlier_rows, n_inputs), optional
            As for ``predict``.

        Returns
        -------
        Stream
        """
        self._require_fit()
        return Stream(self, self.state_) if warmup is None else Stream(self, None, warmup)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R² of the predictions, over all the recordings.

        Parameters
        ----------
        X, y, sample_weight : as for ``fit``

        Returns
        -------
        float
        """
        from sklearn.metrics import r2_score  # Slow to import.

        predictions = self.predict(X)
        if isinstance(predictions, list):
            y, predictions = joined(list(y)), joined(predictions)
            sample_weight = None if sample_weight is None else joined(list(sample_weight))
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def washout_for(self, settling_rows: int, lengths: list[int]) -> int:
        """The washout that ``fit`` would take.

        Parameters
        ----------
        settling_rows : int
            How soon the reservoir forgets its rest.
        lengths : list of int
            Of the recordings.

        Returns
        -------
        int
        """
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

    def _numeric_stages(self) -> Stages:
        return self.expansion_stages() + self.readout_stages() + self.onset_.stages()

    def expansion_stages(self) -> Stages:
        """The stages that make the readout's features.

        Returns
        -------
        tuple of stages
        """
        return self.reservoir_.stages_ + self._products

    def readout_stages(self) -> Stages:
        """The stages after those, and before any onset.

        Returns
        -------
        tuple of stages
        """
        return stages_of(self.readout_, math.prod(self.output_shape_))

    def _findings(self) -> ReservoirRegressorFindings:
        return ReservoirRegressorFindings(
            reservoir=saved_part(self.reservoir_),
            readout=saved_part(self.readout_),
            is_vector=not self.output_shape_,
            washout=self.washout_,
            degree=self.degree_,
            state=self.state_,
        )

    def _adopt(
        self, stages: Stages, findings: ReservoirRegressorFindings, parts: Sequence[Any]
    ) -> None:
        (self.reservoir_, self.readout_), self._products = parts, findings.products(stages)
        self.washout_, self.degree_, self.state_ = findings.washout, findings.degree, findings.state
        self.onset_ = LazyOnset.known(split_onset(stages)[1])
        self.output_shape_ = () if findings.is_vector else (stages[-1].n_outputs,)

    def remembers(self) -> bool:
        """Whether a row's output depends on the rows before it, with these parameters.

        Returns
        -------
        bool
        """
        return part_with_memory(self.part("reservoir")) is not None

    def chooses_regularisation(self) -> bool:
        """Whether the penalty is left to the fit.

        Returns
        -------
        bool
        """
        return _chooses_penalty(self.part("readout"))

    def _predict_table(self, X: Frame, warmup: Data) -> Floats:
        from orthoecho.models.table_runs import predict_frame  # It imports pandas, as X has done.

        state = self.state_ if warmup is None else self.stream(warmup).state
        values = predict_frame(self.encoding, self._numeric_stages(), state, X, warmup is not None)
        return values.reshape(-1, *self.output_shape_)

    def _fit_readout(self, recordings: list[Block]) -> None:
        check_number("degree", self.degree, 1, 10, whole=True, also=["auto"])
        check_number("n_components", self.n_components, 1, whole=True, also=["auto"])
        check_number("recall", self.recall, 0, 1)
        self._products = ()
        self.degree_, readout = 1, self.part("readout")
        responses = Responses(self.expansion_stages(), recordings, self.washout_)
        if self.degree == "auto":
            is_own_judge = _chooses_penalty(readout)
            judge = readout if is_own_judge else RidgeReadout()
            linear = clone(judge).fit_blocks(responses.source())
            extended = self._with_products(recordings, 2)
            self.readout_ = judge.fit_blocks(extended.source())
            if self.readout_.validation_error_ > _WORTH_PRODUCTS * linear.validation_error_:
                self._products, self.degree_, self.readout_ = (), 1, linear
            else:
                responses = extended
        elif self.degree != 1:
            responses = self._with_products(recordings, int(self.degree))
        if not (self.degree == "auto" and is_own_judge):
            self.readout_ = fit_readout(readout, responses.source())
        self.state_ = responses.last_state() | {"last": recordings[-1].features[-1].copy()}

    def _with_products(self, recordings: list[Block], degree: int) -> Responses:
        n_rows = sum(len(recording.features) - self.washout_ for recording in recordings)
        is_automatic = self.n_components == "auto"
        count = affordable_components(degree, n_rows) if is_automatic else int(self.n_components)
        count, n_inputs = min(count, self.reservoir_.n_states_), self.reservoir_.n_features_in_
        n_lags = int(self.recall * (count - 1)) // n_inputs
        recalled = [
            r._replace(targets=recent_inputs(r.features, max(n_lags, 1))) for r in recordings
        ]
        states = Responses(self.reservoir_.stages_, recalled, self.washout_).source()
        self._products = (product_stage(states, n_lags * n_inputs, count, degree),)
        self.degree_ = degree
        return Responses(self.expansion_stages(), recordings, self.washout_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        # Its checks score on rows in no time order, which start from the wrong state.
        tags.regressor_tags.poor_score = True
        return tags


def _chooses_penalty(readout: Predictor) -> bool:
    return isinstance(readout, RidgeReadout) and readout.chooses_regularisation()


def _check_weights(
    sample_weight: Data, count: int | None, recordings: list[Floats], washout: int
) -> list[Floats | None]:
    """Check each recording's weights, some of which must be positive after the washout."""
    if sample_weight is None:
        return [None] * len(recordings)
    parts = zip(one_for_each("sample_weight", sample_weight, count), recordings, strict=True)
    weights = [check_weights(part, len(rows), may_be_zero=True) for part, rows in parts]
    if not any(part is None or part[washout:].any() for part in weights):
        raise ValueError("Every sample weight after the washout is zero: make some positive.")
    return weights
