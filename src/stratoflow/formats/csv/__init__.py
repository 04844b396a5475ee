"""CSV and its relatives, with any one separator and `"` for quoting."""

from stratoflow.formats.csv.reader import CsvReader
from stratoflow.formats.csv.writer import csv_target

__all__ = ["CsvReader", "csv_target"]
