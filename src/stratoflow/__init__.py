"""Parallel dataflow for plain Python functions, at columnar speed."""
