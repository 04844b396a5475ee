"""A program is a Python file, or a folder or zip with a `__main__.py`."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

import cloudpickle

from stratoflow.errors import StratoflowError, shorten
from stratoflow.pipeline import Pipeline

_ENTRY = "__main__.py"
_MODULE = "__program__"


class ProgramError(StratoflowError):
    """The program could not be loaded, or does not take these arguments."""


@dataclass(frozen=True)
class Program:
    file: str
    root: str  # where its own modules are imported from
    source: str
    tree: ast.Module
    assembler: str | None = None  # the function to call in place of `plan`

    @staticmethod
    def load(path: str) -> Program:
        """Read it, and run none of it. `PATH:NAME` names the function that makes its plan."""
        before, colon, name = path.rpartition(":")
        if colon and name.isidentifier() and not os.path.exists(path):
            return replace(Program.load(before), assembler=name)
        root = os.path.abspath(path)
        try:
            if os.path.isdir(root):
                file, data = os.path.join(root, _ENTRY), Path(root, _ENTRY).read_bytes()
            elif zipfile.is_zipfile(root):
                file, data = os.path.join(root, _ENTRY), zipfile.Path(root, _ENTRY).read_bytes()
            else:
                file, root, data = root, os.path.dirname(root), Path(root).read_bytes()
            source = decode_source(data)
            return Program(file, root, source, ast.parse(source, file))
        except (OSError, KeyError):
            raise ProgramError(
                f"cannot read {path}: a program is a Python file, or a folder or zip that holds {_ENTRY}"
            ) from None
        except SyntaxError as error:
            raise ProgramError(f"{path}, line {error.lineno}: {error.msg}") from None
        except ValueError as error:
            raise ProgramError(f"{path} is not Python source: {error}") from None

    @property
    def has_plan(self) -> bool:
        """Told from the text, since importing an ordinary script would run it."""
        if self.assembler:
            return True
        for statement in self.tree.body:
            if isinstance(statement, ast.FunctionDef) and statement.name == "plan":
                return True
            if isinstance(statement, ast.ImportFrom) and any(
                (x.asname or x.name) == "plan" for x in statement.names
            ):
                return True
        return False

    def execute(self, name: str, arguments: Sequence[str]) -> ModuleType:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = self.file
        cloudpickle.register_pickle_by_value(module)  # no worker could import it
        linecache.cache[self.file] = len(self.source), None, self.source.splitlines(True), self.file
        sys.path.insert(0, self.root)
        sys.argv = [self.file, *arguments]
        exec(compile(self.tree, self.file, "exec", dont_inherit=True), vars(module))
        return module

    def assemble(self, arguments: Sequence[str]) -> Pipeline:
        if not self.has_plan:
            raise ProgramError(
                f"{self.file} has no function plan(*args), so it cannot be planned without running it"
            )
        assembler = getattr(self.execute(_MODULE, arguments), self.assembler or "plan", None)
        if not callable(assembler):
            raise ProgramError(f"{self.file} has no function {self.assembler or 'plan'}")
        try:
            inspect.signature(assembler).bind(*arguments)
        except TypeError as error:
            usage = inspect.getdoc(assembler) or f"plan{inspect.signature(assembler)}"
            raise ProgramError(f"wrong arguments for the program: {error}\n{usage}") from None
        pipeline = assembler(*arguments)
        if isinstance(pipeline, Pipeline):
            return pipeline
        from stratoflow.pact import Plan

        if not isinstance(pipeline, Plan):
            raise ProgramError(f"plan() must return its Pipeline or PACT Plan, not {shorten(pipeline)}")
        return pipeline.to_pipeline()

    def run(self, arguments: Sequence[str]) -> None:
        if self.has_plan:
            self.assemble(arguments).run()
        else:
            self.execute("__main__", arguments)
