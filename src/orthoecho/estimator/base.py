"""The base of every estimator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, ClassVar, Concatenate

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from orthoecho.core.arrays import Data, Floats, is_frame
from orthoecho.core.checks import require_finite
from orthoecho.core.recordings import as_table
from orthoecho.estimator.targets import require_numbers
from orthoecho.stages import Encode, Stages
from orthoecho.stages.encode import split_encoding
from orthoecho.store.saved import Findings, Saved


def all_or_nothing[Own: Estimator[Any], **Arguments, Result](
    fit: Callable[Concatenate[Own, Arguments], Result],
) -> Callable[Concatenate[Own, Arguments], Result]:
    """Make a failed or interrupted fit leave the estimator as it was.

    The method must rebind fitted attributes, never change them in place.
    """

    @wraps(fit)
    def guarded(self: Own, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **keywords)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return guarded


class Estimator[Found: Findings](BaseEstimator):
    """A subclass fits, and writes ``_numeric_stages``, ``_findings`` and ``_adopt``.

    From those come ``stages_`` and ``saved``, which are all that files, export and other estimators
    know of it.
    """

    schema: ClassVar[type[Findings]]
    n_features_in_: int
    tuning_: dict[str, Any]
    _encoding: Encode | None = None

    @property
    def stages_(self) -> Stages:
        """The fitted model, as a tuple of stages."""
        self._require_fit()
        return (*filter(None, [self._encoding]), *self._numeric_stages())

    def _numeric_stages(self) -> Stages:
        """The stages after any encoding."""
        raise NotImplementedError

    def _findings(self) -> Found:
        """What the fit found, beyond the stages."""
        raise NotImplementedError

    def _adopt(self, stages: Stages, findings: Found, parts: Sequence[Any]) -> None:
        """Become fitted, given ``_numeric_stages``, ``_findings`` and the estimators within."""
        raise NotImplementedError

    def saved(self) -> Saved:
        """This estimator as plain records.

        Returns
        -------
        Saved
            Its parameters, stages and findings, as a model file holds them.
        """
        is_fitted = self.__sklearn_is_fitted__()
        findings, stages = (self._findings(), self.stages_) if is_fitted else (None, ())
        tuning = vars(self).get("tuning_")
        return Saved(self.schema.kind, self.get_params(deep=False), findings, tuning, stages)

    def restore(self, stages: Stages, findings: Found, parts: Sequence[Any]) -> None:
        """Undo ``saved``.

        Parameters
        ----------
        stages, findings
            Of a ``Saved``.
        parts : list of estimators
            Those within it, restored already.
        """
        encoding, stages = split_encoding(stages)
        self._adopt(stages, findings, parts)
        if findings.takes_rows:
            self.n_features_in_ = stages[0].n_inputs
            self.use_encoding(encoding)
        else:
            self._encoding = encoding

    def _require_fit(self) -> None:
        """Raise scikit-learn's error unless it is fitted."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    @property
    def encoding(self) -> Encode:
        """How the user's columns become inputs. For an array, they are the inputs."""
        return self._encoding or Encode.unnamed(self.n_features_in_)

    def use_encoding(self, encoding: Encode | None) -> None:
        """Put an encoding first, or none.

        Parameters
        ----------
        encoding : Encode or None
            It must give the inputs that the model was fitted to.
        """
        self._encoding = encoding
        self.__dict__.pop("feature_names_in_", None)
        if encoding:
            self.n_features_in_ = encoding.reported.n_inputs
        if encoding and encoding.is_named:
            self.feature_names_in_ = np.array(encoding.reported.names, dtype=object)

    def _learn_inputs(
        self,
        X: Data,
        *,
        in_time_order: bool = False,
        more_rows_follow: bool = False,
        finite: bool = True,
        name: str = "X",
    ) -> Floats:
        """Note the columns of X, and convert it to a matrix. A DataFrame gives the encoding."""
        if is_frame(X):
            from orthoecho.estimator import encoding  # It imports pandas, which X has done.

            self.use_encoding(
                encoding.plan_for_frames(
                    [X], in_time_order=in_time_order, more_rows_follow=more_rows_follow
                )
            )
            return self.encode(X, name=name)
        self.use_encoding(None)
        if _is_plain(X):
            self.n_features_in_ = X.shape[1]
        else:
            X = validate_data(self, X, reset=True, dtype=np.float64, ensure_all_finite=False)
            if (names := vars(self).get("feature_names_in_")) is not None:  # Another kind of frame.
                self.use_encoding(Encode.of_numbers(names))
        return require_finite(X, name, vars(self).get("feature_names_in_")) if finite else X

    def _learn_recordings(self, recordings: Data) -> list[Floats]:
        """``_learn_inputs`` for several recordings, which must have the same columns."""
        if all(map(is_frame, recordings)):
            from orthoecho.estimator import encoding

            self.use_encoding(encoding.plan_for_frames(recordings, in_time_order=True))
        else:
            self._learn_inputs(as_table(recordings[0]), in_time_order=True, name="Recording 0 of X")
        return self._encode_recordings(recordings)

    def _encode_recordings(self, recordings: Data) -> list[Floats]:
        return [
            self.encode(as_table(rows), name=f"Recording {index} of X")
            for index, rows in enumerate(recordings)
        ]

    def encode(self, X: Data, *, before: Floats | None = None, name: str = "X") -> Floats:
        """The numbers that encoding makes of some rows, which are also the C export's inputs.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
        before : ndarray of shape (n_inputs,), optional
            The encoded row before them. In time order, it fills the first row's gaps.
        name : str
            What to call X in an error.

        Returns
        -------
        ndarray of shape (n_rows, n_inputs)
        """
        self._require_fit()
        own, names = self._encoding, vars(self).get("feature_names_in_")
        if own and (is_frame(X) or not own.reported.is_numeric):
            from orthoecho.estimator import encoding

            return encoding.encode_rows(own, X, before, name)
        # scikit-learn's check costs more than a small prediction, and a plain matrix needs none.
        if not (_is_plain(X) and names is None and X.shape[1] == self.n_features_in_):
            require_numbers(X, name)
            X = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        return require_finite(X, name, names)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)


def _is_plain(X: Data) -> bool:
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0


class StageField[Result]:
    """A fitted attribute that is the field, of the same name, of the estimator's ``_stage``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._field = name.removesuffix("_")

    def __get__(self, estimator: Any, owner: type) -> Result:
        return self if estimator is None else getattr(estimator._stage, self._field)  # type: ignore[return-value]

    def __set__(self, estimator: Any, value: Result) -> None:
        estimator._stage = replace(estimator._stage, **{self._field: value})
