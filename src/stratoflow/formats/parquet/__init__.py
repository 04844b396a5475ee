"""Parquet files."""

from stratoflow.formats.parquet.reader import ParquetReader
from stratoflow.formats.parquet.writer import parquet_target

__all__ = ["ParquetReader", "parquet_target"]
