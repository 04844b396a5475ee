"""Tests for contracts, collections and Pig scripts, on the real engine."""

from stratoflow.testing.harness import TestPlan

__all__ = ["TestPlan"]
