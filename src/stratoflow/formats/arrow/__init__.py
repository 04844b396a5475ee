"""Arrow as users know it, with real field names and types, in and out."""

from stratoflow.formats.arrow.exporting import to_table
from stratoflow.formats.arrow.importing import ArrowReader

__all__ = ["ArrowReader", "to_table"]
