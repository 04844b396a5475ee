"""Where a step was added, and its functions as they were then."""

import inspect
import os
import sys
from collections.abc import Hashable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from stratoflow import shipping
from stratoflow.composing import Formula
from stratoflow.errors import PlanError, ShippingError, shorten
from stratoflow.lifecycle import Stateful
from stratoflow.plan.hinting import hinted
from stratoflow.plan.hints import NO_HINTS, Hints
from stratoflow.plan.operators import Apply, Mode, Node
from stratoflow.plan.steps import Captured, Step
from stratoflow.runtime.failures import is_engine_frame

_side_inputs: ContextVar[dict[Hashable, Node] | None] = ContextVar("side inputs", default=None)


def step(name: str) -> Step:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_engine_frame(frame):
        frame = frame.f_back
    if frame is None:
        return Step(name, has_function=True)
    file = frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)
    return Step(name, file, frame.f_lineno, has_function=True)


def applied(node: Node, where: Step, mode: Mode, function: object, hints: Hints = NO_HINTS) -> Apply:
    """A step that calls a function. The deferred values that the function uses become its side inputs."""
    sides: dict[Hashable, Node] = {}
    token = _side_inputs.set(sides)
    try:
        captured = capture(where, function)
    finally:
        _side_inputs.reset(token)
    return hinted(Apply(node, mode, captured, sides=tuple(sides.items()), steps=(where,)), hints)


def use_side_input(name: Hashable, node: Node) -> None:
    """Called while a function is being captured."""
    if (sides := _side_inputs.get()) is not None:
        sides[name] = node


def check_function(where: Step, function: object) -> None:
    if not callable(function) and not isinstance(function, Stateful):
        raise PlanError(f"{where} needs a function, not {shorten(function)}")


def capture(where: Step, function: object) -> Captured:
    check_function(where, function)
    name = getattr(function, "__name__", type(function).__name__)
    internal = getattr(function, "__module__", None) == "stratoflow.pipeline.plumbing"
    return Captured("" if internal else name, capture_value(where, function).pickled)


def capture_value(where: Step, value: object) -> Captured:
    try:
        return Captured("", shipping.dumps(value, redefine=True))
    except Exception as error:
        path, culprit = _unshippable(value)
        what = (
            f"the variable {'.'.join(path)!r}, which holds {shorten(culprit)}" if path else shorten(culprit)
        )
        raise ShippingError(
            f"{where} uses {what}, and that cannot be sent to a worker ({error}). "
            "Create it inside the function instead, or in a DoFn's initialize"
        ) from None


def _unshippable(value: object) -> tuple[list[str], object]:
    """The names that lead from a value to the part of it that cannot be pickled."""
    path: list[str] = []
    seen = {id(value)}
    while found := next(
        (x for x in _parts(value) if id(x[1]) not in seen and not shipping.can_ship(x[1])), None
    ):
        name, value = found
        path += [name] if name else []
        seen.add(id(value))
    return path, value


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, FunctionType):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):
                yield name, cell.cell_contents
        yield from (
            (name, value.__globals__[name]) for name in _names(value.__code__) if name in value.__globals__
        )
        yield from ((name, each.default) for name, each in inspect.signature(value).parameters.items())
    elif isinstance(value, MethodType):
        yield "self", value.__self__
    elif isinstance(value, partial):
        yield "func", value.func
        yield from ((f"args[{index}]", argument) for index, argument in enumerate(value.args))
        yield from value.keywords.items()
    elif isinstance(value, Formula):
        yield from (("", part) for part in value.parts.values())
    elif isinstance(value, Stateful) and type(value).__module__.startswith("stratoflow."):
        yield from (("", part) for part in vars(value).values())
    elif not type(value).__module__.startswith("stratoflow."):
        yield from getattr(value, "__dict__", {}).items()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
