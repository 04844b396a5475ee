"""What lowering asks of the session that runs a script."""

from collections.abc import Callable, Sequence
from typing import Protocol

from stratoflow.immutable import immutable
from stratoflow.pig.errors import PigError, Position
from stratoflow.pig.syntax import ast
from stratoflow.pig.types import Schema, Typed
from stratoflow.plan.operators import Node
from stratoflow.plan.steps import Step


class PigFunction(Protocol):
    """A function as a script calls it; `builtins.Builtin` is one. A call is built again for every run."""

    def call(self, arguments: Sequence[Typed], site: int) -> Typed: ...

    def call_on_open_row(self, row: Typed, site: int) -> Typed: ...


@immutable
class Origin:
    """Rows that come from outside the language: a LOAD, a STREAM or a Python collection.

    `build` is called only for a run that needs the rows: for a STREAM with its input's `Table`, otherwise
    with nothing. Its node's rows lie as `functions.pig.types` says for a tuple of this schema.
    """

    schema: Schema | None
    build: Callable[..., Node]


class Environment(Protocol):
    """Each method is called once, while its statement is checked, and reads no data.

    It may raise `PigError`, or `PigTypeError` to have the statement's position added.
    """

    def function(self, name: str, at: Position) -> PigFunction:
        """A function by the name that a call gives it."""

    def doubt(self, doubt: PigError) -> None:
        """Something that is allowed, but is most likely a mistake."""

    def load(self, load: ast.Load, declared: Schema | None, step: Step) -> Origin:
        """`declared` is the schema after AS."""

    def stream(self, stream: ast.Stream, declared: Schema | None, step: Step) -> Origin: ...
