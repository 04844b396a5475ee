"""Runs a job: plans it, hands its stages to a backend, and commits its outputs."""
