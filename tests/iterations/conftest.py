import pytest

from stratoflow.driver import buckets, solution_set
from tests.laws.conftest import options, p  # noqa: F401


@pytest.fixture
def as_if_large(monkeypatch):
    """Even small inputs are kept as a base with changes, and read by the bucket from the first round on."""
    monkeypatch.setattr(solution_set, "SMALL_BYTES", 0)
    monkeypatch.setattr(buckets, "LEAST_BYTES", 0)
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 64)
    monkeypatch.setattr(buckets, "SCANS_FIRST", 0)
