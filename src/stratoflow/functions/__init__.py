"""Scalar and aggregate functions: each a Python definition, with a SQL form where one agrees."""
