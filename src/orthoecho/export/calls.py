"""Write each stage as a C function, and a list of stages as calls to those."""

from collections.abc import Iterator

import numpy as np

from orthoecho import stages as declared
from orthoecho.export.program import Program
from orthoecho.stages import Stage, Stages, State
from orthoecho.stages.base import walk
from orthoecho.stages.smoothing import FIRST_ROWS

# f / β at z = its argument + φ. The exponent is p, and ``f`` marks a function's float version.
NODES = {
    "ikeda": "{name}_square(sin{f}(z))",
    "mackey_glass": "z / (1 + pow{f}(fabs{f}(z), {p}))",
    "tanh": "tanh{f}(z)",
}
# The stages that have a template under c/, named as their kind unless it is given here.
_TEMPLATES = {
    stage.kind: stage.kind
    for stage in (
        declared.Affine,
        declared.Classes,
        declared.DelayLine,
        declared.EchoState,
        declared.Encode,
        declared.JointTerms,
        declared.Link,
        declared.Loop,
        declared.Onset,
        declared.Polynomial,
        declared.Smoothing,
        declared.StateSpace,
        declared.Transform,
    )
} | {declared.PolynomialTerms.kind: "polynomial"}
LARGEST_FLOAT_EXPONENT, SMALLEST_FLOAT_FLOOR = 85.0, 1e-37


def refuse_what_has_no_c(owner: str, stages: Stages) -> None:
    """Name the first stage that cannot be exported."""
    first = next(stage for stage in stages if not isinstance(stage, declared.Encode))
    for stage in walk(stages):
        match stage:
            case declared.DelayLine(node=node) if node not in NODES:
                name = node if isinstance(node, str) else node.name
                fault, cure = f"node {name!r}", f"refit with one of {', '.join(NODES)}"
            case declared.Pool() if stage is first:
                continue
            case declared.Branches() | declared.Average() | declared.Floor():
                continue
            case _ if stage.kind in _TEMPLATES:
                continue
            case _:
                fault = stage.title
                cure = "give a regressor, a classifier or a transformer of orthoecho's own parts"
        raise ValueError(f"A {owner} cannot be exported, since its {fault} has no C: {cure}.")


def calls(
    program: Program, stages: Stages, source: str, target: str, states: Iterator[State | None]
) -> list[str]:
    """Lines of C that run stages from one array into another.

    ``states`` gives what each of their memories resumes with, in turn.
    """
    lines = []
    for position, stage in enumerate(stages, 1):
        out = target
        if position < len(stages):
            out = f"values{program.n_locals}"
            lines.append(program.local(out, stage.n_outputs))
        if isinstance(stage, declared.Branches):
            lines += _branches(program, stage, source, out, states)
        else:
            lines.append(_call(program, stage, source, out, states))
        source = out
    return lines


def _branches(
    program: Program,
    stage: declared.Branches,
    source: str,
    out: str,
    states: Iterator[State | None],
) -> list[str]:
    lines, offset = [], 0
    for branch in stage.branches:
        target = f"{out} + {offset}" if offset else out
        copy = f"memcpy({target}, {source}, {stage.n_inputs} * sizeof({program.name}_real));"
        lines += calls(program, branch, source, target, states) if branch else [copy]
        offset += branch[-1].n_outputs if branch else stage.n_inputs
    return lines


def _call(
    program: Program, stage: Stage, source: str, out: str, states: Iterator[State | None]
) -> str:
    n_held = len(program.members) + len(program.counters)
    values: dict[str, object] = {"stage": stage}
    match stage:
        case declared.Loop():
            values["resumed"] = next(states)
            values["calls"] = calls(program, stage.stages, "lagged", "out", states)
        case declared.Smoothing():
            values |= {"resumed": next(states), "n_first": FIRST_ROWS}
        case declared.DelayLine():
            values |= _delay_line(program, stage, next(states))
        case declared.EchoState() | declared.Encode() | declared.StateSpace():
            values["resumed"] = next(states)
        case declared.Onset():
            resumed = next(states)
            values["resumed_row"] = stage.row_in(resumed or {})
        case declared.Polynomial() | declared.PolynomialTerms():
            values["plan"] = stage.plan()
        case declared.Transform():
            values |= _transform(program, stage)
    function = f"{program.name}_stage{len(program.functions)}"
    program.functions.append(program.render(_TEMPLATES[stage.kind], function=function, **values))
    state = "state, " * (len(program.members) + len(program.counters) > n_held)
    return f"{'return ' * isinstance(stage, declared.Classes)}{function}({state}{source}, {out});"


def _transform(program: Program, stage: declared.Transform) -> dict[str, object]:
    codes, numbers = stage.tables()
    if program.precision == "float":
        codes, numbers = stage.tables(LARGEST_FLOAT_EXPONENT)
        bounds = numbers[:, 2]
        bounds[bounds > 0] = bounds[bounds > 0].clip(SMALLEST_FLOAT_FLOOR)
    return {"codes": codes, "numbers": numbers}


def _delay_line(
    program: Program, line: declared.DelayLine, state: State | None
) -> dict[str, object]:
    assert isinstance(line.node, str)
    taps, masks = line.taps()
    length = line.delay_steps * len(line.scheme.lead)
    resumed = None
    if state and line.has_memory:
        # The ring holds each stage of each step in time order, the oldest first.
        ring = np.ravel(state["line"].T)[-length:]
        resumed = {
            "ring": ring,
            "x": [state["x"]],
            "recent": np.append(state["recent"], 0 * line.mean),
        }
    return {
        "node": NODES[line.node].format(
            name=program.name, f=program.suffix, p=program.number(line.exponent)
        ),
        "masks": masks.T,
        "taps": taps,
        "length": length,
        "resumed": resumed,
    }
