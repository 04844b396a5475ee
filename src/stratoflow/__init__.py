"""Parallel dataflow for plain Python functions, at columnar speed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stratoflow.errors import (
    CancelledError,
    Reject,
    RejectsError,
    ClusterError,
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
    from stratoflow import aggregators
    from stratoflow.pipeline import Collection, Deferred, Grouped, Pipeline, Report
    from stratoflow.pipeline.functions import DoFn, Emit, FilterFn, MapFn, all_of, any_of, negate
    from stratoflow.pipeline.execution import Execution, Status
    from stratoflow.pipeline.rejects import Rejects
    from stratoflow.lifecycle import Context, accumulator, increment
    from stratoflow.accumulators import Accumulator, Histogram, Total
    from stratoflow.pipeline.user_formats import InputFormat, OutputFormat
    from stratoflow.encodings import register_encoding
else:
    _HOMES = {
        'pipeline': ('Collection', 'Deferred', 'Grouped', 'Pipeline', 'Report'),
        'pipeline.functions': ('DoFn', 'Emit', 'FilterFn', 'MapFn', 'all_of', 'any_of', 'negate'),
        'pipeline.execution': ('Execution', 'Status'),
        'pipeline.rejects': ('Rejects',),
        'lifecycle': ('Context', 'accumulator', 'increment'),
        'accumulators': ('Accumulator', 'Histogram', 'Total'),
        'pipeline.user_formats': ('InputFormat', 'OutputFormat'),
        'encodings': ('register_encoding',),
    }

    def __getattr__(name: str) -> Any:
        """The engine is imported on first use, so that `--help` and a starting worker do not wait for it."""
        if name == "aggregators":
            return import_module("stratoflow.aggregators")
        for home, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"stratoflow.{home}"), name)
                return value
        raise AttributeError(f"module 'stratoflow' has no attribute {name!r}")


__all__ = [
    "DoFn",
    "Emit",
    "FilterFn",
    "MapFn",
    "all_of",
    "any_of",
    "negate",
    "Execution",
    "Status",
    "Rejects",
    "Context",
    "accumulator",
    "increment",
    "Accumulator",
    "Histogram",
    "Total",
    "InputFormat",
    "OutputFormat",
    "register_encoding",
    "aggregators",
    "CancelledError",
    "Reject",
    "RejectsError",
    "ClusterError",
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
