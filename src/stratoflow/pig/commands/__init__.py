"""The commands between a script's statements: those for files, and for the shell."""

from stratoflow.pig.errors import PigError


class CommandError(PigError):
    """A file or shell command failed."""
