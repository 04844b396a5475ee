"""JSON lines, and files that hold one top-level array."""

from stratoflow.formats.json.reader import JsonReader
from stratoflow.formats.json.writer import json_target

__all__ = ["JsonReader", "json_target"]
