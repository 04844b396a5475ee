import pytest

from stratoflow.formats import strings


@pytest.fixture(autouse=True)
def vectorised_writers(monkeypatch):
    """Small batches are otherwise written by the plain Python path that these tests compare with."""
    monkeypatch.setattr(strings, "FEW_ROWS", 0)
