"""Write a model as one C99 file."""

import re
from itertools import chain, repeat
from typing import Protocol

import numpy as np

from orthoecho.core.checks import check_choice
from orthoecho.core.files import PathLike, atomic_write
from orthoecho.export.calls import calls, refuse_what_has_no_c
from orthoecho.export.forecasters import check_float_follows, forecaster_source
from orthoecho.export.precision import check_float_suffices
from orthoecho.export.program import Program
from orthoecho.stages import Classes, Pool, Stages
from orthoecho.stages.base import has_memory, layers_of
from orthoecho.stages.encode import encoding_of
from orthoecho.store.findings.forecasters import ForecasterFindings
from orthoecho.store.saved import Savable, Saved


class Exportable(Savable, Protocol):
    """An estimator or a stream."""

    @property
    def stages_(self) -> Stages:
        """The fitted model."""


def export_c(
    model: Exportable, path: PathLike, *, precision: str = "double", name: str = "model"
) -> None:
    """Write a C99 file that needs only libm and allocates nothing.

    Its first comment shows its use, and the memory that it takes. Simulated noise is left out;
    converter bits are kept.

    Parameters
    ----------
    model : a fitted regressor, classifier, readout, reservoir, basis or forecaster, or a stream
    path : str or path
    precision : {"double", "float"}
        "float" is refused where its rounding would spoil the predictions.
    name : str
        Begins every name in the file.
    """
    if not isinstance(model, Savable):
        raise ValueError(
            f"A {type(model).__name__} cannot be exported: give one of orthoecho's models."
        )
    refuse_what_has_no_c(type(model).__name__, model.stages_)
    write_c(model.saved(), path, precision=precision, name=name)


def write_c(model: Saved, path: PathLike, *, precision: str, name: str) -> None:
    """``export_c``, for what a model file holds."""
    check_choice("precision", precision, ("double", "float"))
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,40}", name):
        raise ValueError(f"{name!r} cannot begin a C name: use letters, digits and underscores.")
    if not model.stages:
        raise ValueError(f"The {model.estimator} is not fitted: fit it, and save it again.")
    refuse_what_has_no_c(model.estimator, model.stages)
    program = Program(name, precision)
    if isinstance(model.findings, ForecasterFindings):
        if precision == "float":
            check_float_follows(model, model.findings)
        source = forecaster_source(program, model, model.findings)
    else:
        if precision == "float":
            check_float_suffices(model)
        source = _source(program, model)
    with atomic_write(path) as file:
        file.write(source.encode("ascii"))


def _source(program: Program, model: Saved) -> str:
    encoding, stages = encoding_of(model.stages), model.numeric_stages
    # Each row runs through `stages`. Of sequences, the pooled outputs then run through `closing`.
    closing: Stages = ()
    pool, form = stages[0], "steps" if has_memory(stages) else "rows"
    if isinstance(pool, Pool) and pool.takes_sequences:
        stages, closing, form = pool.stages, stages[1:], "sequences"
    elif isinstance(pool, Pool):
        stages = pool.stages + stages[1:]
    state = model.starting_state if form == "steps" else None
    # An onset stands last, and reads the whole state.
    states = chain([*layers_of(state), state] if state else [], repeat(None))
    # A gap in time order takes the value before, which a function of one row does not have.
    fills_gaps = not np.isnan(encoding.fills()).any() and not (
        encoding.in_time_order and form == "rows"
    )
    if fills_gaps:
        stages, states = (encoding, *stages), chain([state], states)
    last = (closing or stages)[-1]
    return program.render(
        "model",
        kind=model.estimator,
        form=form,
        inputs=encoding.input_names,
        outputs=(),
        fills_gaps=fills_gaps,
        n_outputs=last.n_outputs,
        classes=last.labels.tolist() if isinstance(last, Classes) else None,
        pool=pool,
        row_calls=calls(program, stages, "x", "y", states),
        closing_calls=calls(program, closing, "state->pooled", "y", states),
    )
