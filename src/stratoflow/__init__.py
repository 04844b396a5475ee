"""Parallel dataflow for plain Python functions, at columnar speed."""

from typing import TYPE_CHECKING, Any

from stratoflow.errors import (
    EmptyError,
    FunctionError,
    InputError,
    OutputError,
    PlanError,
    ResourceError,
    ShippingError,
    StratoflowError,
)

if TYPE_CHECKING:
    from stratoflow.pipeline import Collection, Deferred, Grouped, Pipeline, Report
else:

    def __getattr__(name: str) -> Any:
        """The engine is imported on first use, so that `--help` and a starting worker do not wait for it."""
        if name not in __all__:
            raise AttributeError(f"module 'stratoflow' has no attribute {name!r}")
        from stratoflow import pipeline

        return getattr(pipeline, name)


__all__ = [
    "Collection",
    "Deferred",
    "EmptyError",
    "FunctionError",
    "Grouped",
    "InputError",
    "OutputError",
    "Pipeline",
    "PlanError",
    "Report",
    "ResourceError",
    "ShippingError",
    "StratoflowError",
]
