"""Build estimators from what a file holds. Their classes are imported only now."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from orthoecho.core.records import kinds_of
from orthoecho.stages import Average, Branches, DelayLine, Loop, Pool, Stage, Stages
from orthoecho.stages.user_nodes import MissingFunctionError, NodeFunction, UserNode
from orthoecho.store.saved import Findings, Saved
from orthoecho.store.values import FunctionName, Unfitted

type Functions = NodeFunction | Mapping[str, NodeFunction] | None


def build(saved: Saved, functions: Functions) -> Any:
    """The estimator or the stream, with the user's node functions back in it."""

    def function(name: str) -> NodeFunction:
        found = functions.get(name) if isinstance(functions, Mapping) else functions
        if found is None:
            raise MissingFunctionError.named(name)
        return found

    def with_function(stage: Stage) -> Stage:
        match stage:
            case DelayLine(node=UserNode() as node):
                return replace(stage, node=node.computed_by(function(node.name)))
            case Branches():
                return replace(stage, branches=tuple(map(with_functions, stage.branches)))
            case Average():
                members = (replace(one, model=with_function(one.model)) for one in stage.members)
                return replace(stage, members=tuple(members))
            case Pool() | Loop():
                return replace(stage, stages=with_functions(stage.stages))
        return stage

    def with_functions(stages: Stages) -> Stages:
        return tuple(map(with_function, stages))

    def alive(value: Any) -> Any:
        match value:
            case Unfitted(name, parameters):
                module = import_module(f"orthoecho.{kinds_of(Findings)[name].module}")
                return getattr(module, name)(**alive(parameters))
            case FunctionName(name):
                return function(name)
            case dict():
                return {name: alive(item) for name, item in value.items()}
            case list() | tuple():
                return type(value)(map(alive, value))
        return value

    def estimator(saved: Saved) -> Any:
        built = alive(Unfitted(saved.estimator, saved.parameters))
        if saved.findings:
            built.restore(saved.stages, saved.findings, [*map(estimator, saved.parts)])
        if saved.tuning is not None:
            built.tuning_ = alive(saved.tuning)
        return built

    model = estimator(replace(saved, stages=with_functions(saved.stages)))
    if saved.stream_state is None:
        return model
    stream = model.stream()
    stream.restore(saved.stream_state)
    return stream
