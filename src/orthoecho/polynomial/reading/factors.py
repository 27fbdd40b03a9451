"""Each column's distribution, as the points and masses that moments and Sobol indices take."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_choice
from orthoecho.core.distributions import is_distribution, is_table, tabulate
from orthoecho.polynomial.families import uniform_points
from orthoecho.stages import Encode
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.encode import CategoryColumn
from orthoecho.store.findings.models import InputDistribution, PolynomialFindings

_WORDS = None, "auto", "uniform", "data"
# Gauss's points for each smooth stretch of a uniform input: enough for curves, and for sampling.
_FEWEST_POINTS = 128


class Factor(NamedTuple):
    """Inputs that vary together, and apart from all others: a column's."""

    inputs: list[int]
    points: Floats  # (n_points, len(inputs)), after the inputs' curves.
    masses: Floats  # They sum to 1.


def stated_points(distributions: object, encoding: Encode) -> list[tuple[Floats, Floats] | None]:
    """Check the ``distributions`` parameter. Give each input its points and masses, or None."""
    stated = _for_each_column(distributions, encoding, (None, "auto"))
    tables = {id(given): given for given in stated if _is_stated(given)}
    pairs = {key: tuple(tabulate(given).T) for key, given in tables.items()}
    return [pairs.get(id(stated[owner])) for owner in encoding.owners]


def with_stated(
    findings: PolynomialFindings, distributions: object, encoding: Encode, model: CurvedPolynomial
) -> PolynomialFindings:
    """Keep the ``distributions`` parameter in the findings, with points that suit the model."""
    stated, kept = _for_each_column(distributions, encoding, (None, "auto")), []
    for index, (own, owner) in enumerate(zip(findings.distributions, encoding.owners, strict=True)):
        table = tabulate(stated[owner], _kinks(model, index)) if _is_stated(stated[owner]) else None
        kept.append(own if table is None else replace(own, stated=table))
    return replace(findings, distributions=tuple(kept))


def factors_of(
    distribution: object, encoding: Encode, model: CurvedPolynomial, findings: PolynomialFindings
) -> list[Factor]:
    """A factor for each column, given the argument of ``sobol``."""
    factors, owners, curves = [], encoding.owners, model.input_curves
    stated, used = (
        _for_each_column(distribution, encoding, _WORDS),
        set(model.polynomial.inputs_used()),
    )
    for place, (column, given) in enumerate(zip(encoding.columns, stated, strict=True)):
        inputs = np.flatnonzero(owners == place).tolist()
        if used.isdisjoint(inputs):
            factors.append(Factor([], np.empty((1, 0)), np.ones(1)))
            continue
        if isinstance(column, CategoryColumn):
            masses = np.ones(len(column.levels)) if given == "uniform" else column.shares
            points = np.eye(len(masses))[column.n_skipped :]
        else:
            points, masses = _points(given, findings.distributions[inputs[0]], model, inputs[0])
        pairs = zip(inputs, np.atleast_2d(points), strict=True)
        curved = np.column_stack([curves[index].apply(x) for index, x in pairs])
        factors.append(Factor(inputs, curved, masses / masses.sum()))
    return factors


def _is_stated(given: object) -> bool:
    return is_distribution(given) or is_table(given)


def _for_each_column(given: object, encoding: Encode, words: Sequence[str | None]) -> list[object]:
    """A distribution or a word for each column. One distribution for all passes over categories."""
    is_category = [isinstance(column, CategoryColumn) for column in encoding.columns]
    if isinstance(given, list | tuple):
        stated = list(given)
    else:
        stated = [None if flag and _is_stated(given) else given for flag in is_category]
    if len(stated) != len(is_category):
        raise ValueError(f"Give one distribution, or {len(is_category)}: one for each input.")
    for column, own, flag in zip(encoding.columns, stated, is_category, strict=True):
        if flag:
            check_choice(f"The distribution of {column.name!r}", own, words)
        elif not _is_stated(own):
            check_choice("A distribution, unless it is SciPy's,", own, words)
    return stated


def _points(
    given: object, own: InputDistribution, model: CurvedPolynomial, index: int
) -> tuple[Floats, Floats]:
    table = None
    if _is_stated(given):
        table = tabulate(given, _kinks(model, index))
    elif given in (None, "auto"):
        table, given = own.stated, "uniform" if own.is_uniform else "data"
    if table is not None:
        return table[:, 0], table[:, 1]
    if given == "data" or own.low == own.high:
        return own.points, own.masses
    ends = [own.low, *(x for x in _kinks(model, index) if own.low < x < own.high), own.high]
    count = max(_FEWEST_POINTS, model.polynomial.recurrences[index].degree + 1)
    points, masses = zip(*(uniform_points(*pair, count) for pair in pairwise(ends)), strict=True)
    return np.concatenate(points), (np.diff(ends)[:, None] * masses).ravel()


def _kinks(model: CurvedPolynomial, index: int) -> list[float]:
    """The raw values of an input at which a limit or a floor begins to act, in rising order."""
    curve, limits = model.input_curves[index], model.polynomial.input_limits
    ends = curve.raw_limits(-np.inf, np.inf)
    held = ends if limits is None else curve.raw_limits(*limits[index])
    return sorted({end for end in (*ends, *held) if np.isfinite(end)})
