"""Sets of terms. A term is a row of degrees, one for each input."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from orthoecho.core.arrays import Flags, Integers, Terms

LETTERS = {"chebyshev": "T", "hermite": "He", "joint": "J"}
MOST_TERMS = 200_000
_MOST_ENTRIES = 200_000_000


class TooManyTermsError(ValueError):
    """A term set is past the limit."""


def term_set(
    caps: Integers, degree: int, norm: float = 1.0, interactions: int | None = None,
    most: int = MOST_TERMS,
) -> Terms:  # fmt: skip
    """The terms with (Σ degreeᵢ^norm)^(1/norm) ≤ degree, in graded order, the constant first.

    Input i goes no higher than ``caps[i]``, and a term has at most ``interactions`` inputs.
    """
    most = min(most, _MOST_ENTRIES // len(caps))
    # Grow the terms an input at a time; each keeps only a link to the term that it extends.
    used, n_inputs = np.zeros(1), np.zeros(1, dtype=np.int64)
    steps = []
    for cap in np.minimum(caps, degree).tolist():
        parents = np.flatnonzero(n_inputs < (interactions or len(caps)))
        for power in range(1, cap + 1):
            share = 0.0 if norm == np.inf else (power / degree) ** norm
            parents = parents[used[parents] + share <= 1 + 1e-9]
            if len(used) + len(parents) > most:
                raise TooManyTermsError(
                    f"Degree {degree} in {len(caps)} inputs gives over {most:,} terms: "
                    "lower the degree, the norm or the interactions."
                )
            steps.append((power, parents))
            used = np.append(used, used[parents] + share)
            n_inputs = np.append(n_inputs, n_inputs[parents] + 1)
    terms, start = np.zeros((len(used), len(caps)), dtype=np.int16), 1
    columns = np.repeat(np.arange(len(caps)), np.minimum(caps, degree))
    for column, (power, parents) in zip(columns, steps, strict=True):
        terms[start : start + len(parents)] = terms[parents]
        terms[start : start + len(parents), column] = power
        start += len(parents)
    return graded(terms)


def graded_order(terms: Terms) -> Integers:
    """The order by total degree, and within it with the first inputs first."""
    return np.lexsort([*-terms.T[::-1], terms.sum(axis=1)])


def graded(terms: Terms) -> Terms:
    """Sort into graded order."""
    return terms[graded_order(terms)]


@cache
def _multipliers(n_inputs: int) -> Integers:
    return np.random.default_rng(0).integers(2**63, size=n_inputs)


def keys(terms: Terms) -> Integers:
    """A hash of each term, linear in its degrees."""
    return np.einsum("ij,j->i", terms, _multipliers(terms.shape[1]))  # With no wide copy.


def distinct(*sets: Terms) -> Terms:
    """Join sets of terms, keeping the first of each."""
    terms = np.concatenate(sets)
    return terms[np.sort(np.unique(keys(terms), return_index=True)[1])]


def among(terms: Terms, others: Terms) -> Flags:
    """Which terms are also in ``others``."""
    return np.isin(keys(terms), keys(others))


def places(terms: Terms, others: Terms) -> Integers:
    """Where each term stands in ``others``, which has them all."""
    order = np.argsort(known := keys(others))
    return order[np.searchsorted(known, keys(terms), sorter=order)]


def stepped(terms: Terms, rows: Integers, columns: Integers, step: int) -> Terms:
    """Copies of ``terms[rows]``, each with the degree in its one of ``columns`` changed."""
    moved = terms[rows]
    moved[np.arange(len(rows)), columns] += step
    return moved


def term_names(terms: Terms, inputs: Sequence[str], letter: str = "P") -> list[str]:
    """Names such as ``1``, ``P2(speed)`` and ``P1(speed) P3(angle)``."""
    return [
        " ".join(f"{letter}{term[i]}({inputs[i]})" for i in np.flatnonzero(term).tolist()) or "1"
        for term in terms
    ]
