"""The commands between a script's statements: files, the shell and diagnostics."""

from stratoflow.pig.errors import PigError


class CommandError(PigError):
    """A file or shell command failed."""
