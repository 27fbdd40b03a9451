"""Compiled evaluation of products of one-input polynomials, eight rows at a time.

A *slot* holds one input's polynomial of one degree. Slot 0 is the constant.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers, Terms
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import Machine, assemble
from orthoecho.core.compiled.vector import (
    LANES,
    Vector,
    absolute,
    at_least,
    at_most,
    buffer,
    lane,
    load,
    splat,
    store,
    with_lane,
)
from orthoecho.core.threads import in_threads
from orthoecho.stages.recurrence import Recurrence

# Rows expanded together, so that each term's values are written in a long run.
_TILE = 8 * LANES
_ROWS_A_THREAD = 2**15


class Plan(NamedTuple):
    """How to fill the slots, and which of them each term multiplies."""

    inputs: Integers  # Rows: a column in use, its first slot, and the slot after its last.
    scaling: Floats  # Rows: its centre, one over its scale, and its lower and upper limit.
    steps: Floats  # Rows: each slot's shift, link, and one over the next link.
    starts: Integers  # Where each term's factors begin.
    factors: Integers
    slots: Floats


def make_plan(
    recurrences: Sequence[Recurrence],
    terms: Terms,
    limits: Floats | None,
    is_free: Flags | None = None,
    width: int = LANES,
) -> Plan:
    """Plan for these terms alone.

    Inputs are clipped to ``limits``, of shape (n_inputs, 2), except in a term that
    ``is_free``. For those the recurrence runs a second time, on the input as it is.
    """
    n_inputs = terms.shape[1]
    rows, runs = np.divmod(np.flatnonzero(terms != 0), max(n_inputs, 1))
    powers = terms[rows, runs].astype(np.int64)
    if limits is not None and is_free is not None:
        runs += n_inputs * is_free[rows]
    degrees = np.zeros(2 * n_inputs, np.int64)
    np.maximum.at(degrees, runs, powers)
    ends, used = 1 + degrees.cumsum(), degrees.nonzero()[0]
    firsts = ends - degrees
    inputs = np.empty((len(used), 3), np.int64)
    inputs[:, 0], inputs[:, 1], inputs[:, 2] = used % n_inputs, firsts[used], ends[used]
    chosen = [recurrences[column] for column in inputs[:, 0].tolist()]
    pairs = list(zip(chosen, degrees[used].tolist(), strict=True))
    steps, scaling = np.zeros((1 + degrees.sum(), 3)), np.empty((len(used), 4))
    if pairs:
        steps[1:, 0] = np.concatenate([r.shifts[:degree] for r, degree in pairs])
        steps[1:, 1] = np.concatenate([r.links[:degree] for r, degree in pairs])
        steps[1:, 2] = 1 / np.concatenate([r.links[1 : degree + 1] for r, degree in pairs])
    scaling[:, 0], scaling[:, 1] = [r.centre for r in chosen], [1 / r.scale for r in chosen]
    scaling[:, 2], scaling[:, 3] = -np.inf, np.inf
    if limits is not None:
        held = used[used < n_inputs]
        scaling[: len(held), 2:] = limits[held]
    starts = rows.searchsorted(np.arange(len(terms) + 1))
    return Plan(
        inputs, scaling, steps, starts, firsts[runs] + powers - 1, buffer(len(steps), width)
    )


@inline
def _fill_slots(plan: Plan, rows: Floats, first: int, at: int) -> None:
    """Run the recurrences for eight rows, into position ``at`` of each slot."""
    width, count = plan.slots.shape[1], min(LANES, len(rows) - first)
    for index in range(len(plan.inputs)):
        column = plan.inputs[index, 0]
        x = splat(rows[first, column])
        if count > 1:
            for offset in range(1, LANES):
                x = with_lane(x, offset, rows[first + min(offset, count - 1), column])
        x = at_most(at_least(x, plan.scaling[index, 2]), plan.scaling[index, 3])
        z = (x - plan.scaling[index, 0]) * plan.scaling[index, 1]
        earlier, value = splat(0.0), splat(1.0)
        for slot in range(plan.inputs[index, 1], plan.inputs[index, 2]):
            following = (z - plan.steps[slot, 0]) * value - plan.steps[slot, 1] * earlier
            earlier, value = value, following * plan.steps[slot, 2]
            store(plan.slots, slot * width + at, value)


@inline
def _product(plan: Plan, term: int, at: int) -> Vector:
    value = splat(1.0)
    for factor in range(plan.starts[term], plan.starts[term + 1]):
        value *= load(plan.slots, plan.factors[np.uint64(factor)] * plan.slots.shape[1] + at)
    return value


@kernel
def _expand(plan: Plan, rows: Floats, start: int, stop: int, out: Floats) -> None:
    n_rows = len(rows)
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        whole = count - count % LANES
        for at in range(0, count, LANES):
            _fill_slots(plan, rows, first + at, at)
        for term in range(len(out)):
            for at in range(0, whole, LANES):
                store(out, term * n_rows + first + at, _product(plan, term, at))
            for at in range(whole, count):
                out[term, first + at] = lane(_product(plan, term, whole), at - whole)


def expand(
    recurrences: Sequence[Recurrence],
    terms: Terms,
    X: Floats,
    limits: Floats | None = None,
    room: Floats | None = None,
    is_free: Flags | None = None,
) -> Floats:
    """Evaluate each term at each row: shape (n_rows, n_terms), with each column contiguous.

    ``room`` is a flat array to reuse.
    """
    size = len(terms) * len(X)
    out = (np.empty(size) if room is None else room[:size]).reshape(len(terms), len(X))
    rows = np.require(X, np.float64, ["C", "W", "A"])
    plan = make_plan(recurrences, terms, limits, is_free, _TILE)

    def fill(start: int) -> None:
        own = plan._replace(slots=buffer(*plan.slots.shape))
        _expand(own, rows, start, min(start + _ROWS_A_THREAD, len(X)), out)

    if len(X) <= _ROWS_A_THREAD:
        _expand(plan, rows, 0, len(X), out)
    else:
        list(in_threads(fill, range(0, len(X), _ROWS_A_THREAD), 50 * size))
    return out.T


class _Sum(NamedTuple):
    plan: Plan
    weights: Floats  # (n_outputs, n_terms)
    limits: Floats  # (n_outputs, 2)
    values: Floats  # Each term's vector, kept for the outputs after the first.


@kernel
def _advance_sum(parts: _Sum, rows: Floats, out: Floats) -> int:
    plan, weights, values, limits = parts.plan, parts.weights, parts.values, parts.limits
    for first in range(0, len(rows), LANES):
        _fill_slots(plan, rows, first, 0)
        faults = splat(0.0)  # NaN in the lanes where some output is not finite.
        for term in range(weights.shape[1]):
            store(values, term * LANES, _product(plan, term, 0))
        for output in range(len(weights)):
            total = splat(0.0)
            # Small terms come last in the model, and are added first.
            for term in range(weights.shape[1] - 1, -1, -1):
                total += weights[output, np.uint64(term)] * load(values, term * LANES)
            total = at_most(at_least(total, limits[output, 0]), limits[output, 1])
            for offset in range(min(LANES, len(rows) - first)):
                out[first + offset, output] = lane(total, offset)
            faults += 0.0 * total
        for offset in range(min(LANES, len(rows) - first)):
            if lane(faults, offset) != 0:
                return first + offset
    return len(rows)


def weighted_sum(plan: Plan, weights: Floats, limits: Floats | None) -> Machine:
    """The machine for Σ weights[term, output] · term, clipped to the outputs' limits."""
    n_terms, n_outputs = len(plan.starts) - 1, weights.shape[1]
    clips = np.empty((n_outputs, 2))
    clips[:] = (-np.inf, np.inf) if limits is None else limits
    by_output = np.array(weights.T, dtype=np.float64, order="C").reshape(n_outputs, n_terms)
    return assemble(_advance_sum, _Sum(plan, by_output, clips, buffer(n_terms, LANES)), n_outputs)


class _Values(NamedTuple):
    plan: Plan
    sizes: Floats
    largest: float


@kernel
def _advance_values(parts: _Values, rows: Floats, out: Floats) -> int:
    for first in range(0, len(rows), LANES):
        _fill_slots(parts.plan, rows, first, 0)
        reach = splat(0.0)
        for term in range(len(parts.sizes)):
            values = parts.sizes[term] * _product(parts.plan, term, 0)
            reach += absolute(values)
            if first + LANES <= len(rows):
                for offset in range(LANES):
                    out[first + offset, term] = lane(values, offset)
            else:
                for offset in range(len(rows) - first):
                    out[first + offset, term] = lane(values, offset)
        if parts.largest < np.inf:
            for offset in range(min(LANES, len(rows) - first)):
                if not lane(reach, offset) <= parts.largest:
                    return first + offset
    return len(rows)


def term_values(plan: Plan, sizes: Floats, largest: float = np.inf) -> Machine:
    """The machine that gives each term times its size. It stops where they sum past ``largest``."""
    sizes = np.array(sizes, dtype=np.float64).reshape(len(plan.starts) - 1)
    return assemble(_advance_values, _Values(plan, sizes, largest), len(sizes))
