"""Whole-process benchmarks against peers. Run `python -m benchmarks --help`."""
