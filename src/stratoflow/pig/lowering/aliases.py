"""The relations that a script has named so far."""

from stratoflow.pig.lowering.environment import Environment, Origin
from stratoflow.pig.lowering.relations import Relation
from stratoflow.pig.syntax import ast


class Aliases:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def define(self, statement: ast.Assign | ast.Split | ast.Assert) -> None:
        """Check a statement and give its aliases their relations. After an error nothing has changed."""
        raise NotImplementedError

    def add(self, alias: str, origin: Origin) -> None:
        """Name rows that no statement makes."""
        raise NotImplementedError

    def relation(self, reference: ast.Input) -> Relation:
        raise NotImplementedError

    def get(self, alias: str) -> Relation | None:
        raise NotImplementedError

    def names(self) -> list[str]:
        raise NotImplementedError

    def describe(self, reference: ast.Alias | ast.Previous) -> str:
        """The line that DESCRIBE prints."""
        raise NotImplementedError
