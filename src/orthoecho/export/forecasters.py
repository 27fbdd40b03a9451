"""Write a forecaster as C, and judge whether its free run survives single precision."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, cast

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.core.records import Record
from orthoecho.export.calls import LARGEST_FLOAT_EXPONENT, calls
from orthoecho.export.precision import OF_DEVIATION, OF_OWN_ERROR, ROUNDING
from orthoecho.export.program import Program
from orthoecho.stages import Average, Floor, Member, State
from orthoecho.stages.average import HAS_FLOOR
from orthoecho.stages.base import PREDICTION_NOISE, layers_of
from orthoecho.stages.trend_season import LARGEST_EXPONENT
from orthoecho.store.findings.forecasters import ForecasterFindings, average_of
from orthoecho.store.saved import Saved

_TURN = 2**64
_N_DRAWS = 3


def forecaster_source(program: Program, model: Saved, findings: ForecasterFindings) -> str:
    """The whole file. After a reset, time goes on from the end of the series, as in Python."""
    average, floor, state = average_of(model.stages), model.stages[-1], model.starting_state
    assert state
    assert isinstance(floor, Floor)
    clock, *layers = layers_of(state)
    program.clock = findings.n_rows, int(clock["time"]) % _TURN
    encoding, count, encoding_call = findings.encoding(model.stages), average.n_variables, None
    if encoding.inputs and not np.isnan(encoding.fills()).any():
        last = iter([{"last": findings.recent[-1, count:]}])
        (encoding_call,) = calls(program, (encoding,), "x", f"row + {count}", last)
    states = iter(layers)
    entries = program.render(
        "forecast",
        average=average,
        encoding_call=encoding_call,
        members=[_member(program, one, average.n_columns, states) for one in average.members],
        floors=floor.floors if np.isfinite(floor.floors).any() else None,
        has_floor=int(HAS_FLOOR in state),
    )
    return program.render(
        "model",
        kind=model.estimator,
        form="forecast",
        inputs=encoding.input_names,
        outputs=findings.layout.outputs,
        fills_gaps=bool(encoding_call),
        n_outputs=count,
        classes=None,
        entries=entries,
    )


def _member(program: Program, member: Member, n_columns: int, states: Iterator[State]) -> str:
    (call,) = calls(program, (member.model,), "own", "predicted", states)
    function, is_float = f"{program.name}_member{len(program.functions)}", bool(program.suffix)
    source = program.render(
        "member",
        member=member,
        function=function,
        call=call,
        columns=member.columns(n_columns),
        turns=[round(one * _TURN) % _TURN for one in member.trend_season.frequencies],
        radians=2 * np.pi / _TURN,
        most_exponent=LARGEST_FLOAT_EXPONENT if is_float else LARGEST_EXPONENT,
    )
    program.functions.append(source)
    return function


def check_float_follows(model: Saved, findings: ForecasterFindings) -> None:
    """Raise if a run with all its constants, inputs and states rounded strays too far.

    Feedback can magnify rounding, so it is judged on a whole run: over the last training rows'
    inputs, or else for as long as the backtest's runs were.
    """
    average, recent, errors = average_of(model.stages), findings.recent, findings.backtest_errors
    count, state = average.n_variables, findings.starting_state(model.numeric_stages)
    rows = recent.copy() if findings.layout.inputs else np.empty((errors.shape[1], count))
    rows[:, :count] = np.nan
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            exact = _run(average, state, rows, None)
            runs = [_run(average, state, rows, np.random.default_rng(s)) for s in range(_N_DRAWS)]
            moved = np.sqrt(np.square(runs - exact).mean(axis=(0, 1)))
    except DivergenceError:
        moved = np.full(count, np.inf)
    deviation, own = recent[:, :count].std(axis=0), np.sqrt(np.square(errors).mean(axis=(0, 1)))
    # A constant has only its size to go by.
    deviation = np.where(deviation > 0, deviation, np.abs(recent[0, :count]).clip(1e-30))
    if not np.all(moved <= np.maximum(OF_OWN_ERROR * own, OF_DEVIATION * deviation)):
        share = np.nan_to_num(moved / deviation, nan=np.inf, posinf=np.inf).max()
        raise ValueError(
            f"In float, rounding could move a free run of {len(rows):,} steps by {share:.2%} of "
            "the output's deviation: export in double, or fit with fewer lags and no large offsets."
        )


def _run(average: Average, state: State, rows: Floats, rng: np.random.Generator | None) -> Floats:
    running = _blurred(average, rng).start(PREDICTION_NOISE)
    out, rows = np.empty((len(rows), average.n_variables)), _blurred(rows, rng)
    for step in range(len(rows)):
        running.restore(_blurred(state, rng))
        out[step], state = running.apply(rows[step : step + 1])[0], running.state
    return out


def _blurred(value: Any, rng: np.random.Generator | None) -> Any:
    """With a relative error in every array of real numbers, however deep it lies."""
    match value:
        case _ if rng is None:
            return value
        case np.ndarray() if value.dtype == np.float64:
            return value * (1 + ROUNDING * rng.normal(size=value.shape))
        case Record():
            record = cast(Any, value)
            own = {field.name: getattr(record, field.name) for field in fields(record)}
            return replace(record, **_blurred(own, rng))
        case dict():
            return {name: _blurred(item, rng) for name, item in value.items()}
        case list() | tuple() if type(value) in (list, tuple):
            return type(value)(_blurred(item, rng) for item in value)
    return value
