from tests.laws.conftest import options, p  # noqa: F401
