"""Pig Latin from Python: `run` a script, or `check` it.

Write functions for scripts with `outputSchema` and its kin.
"""

from typing import TYPE_CHECKING, Any

from stratoflow.pig.errors import PigError

if TYPE_CHECKING:
    from stratoflow.pig.api import (
        Result,
        StoreError,
        check,
        outputSchema,
        outputSchemaFunction,
        run,
        schemaFunction,
    )
else:

    def __getattr__(name: str) -> Any:
        """Imported on first use, since the command line and the workers need only parts of this package."""
        if name not in __all__:
            raise AttributeError(f"module 'stratoflow.pig' has no attribute {name!r}")
        from stratoflow.pig import api

        return getattr(api, name)


__all__ = [
    "PigError",
    "Result",
    "StoreError",
    "check",
    "outputSchema",
    "outputSchemaFunction",
    "run",
    "schemaFunction",
]
