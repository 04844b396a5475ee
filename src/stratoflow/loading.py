"""Importing the engine makes many objects and no garbage, so looking for some only slows it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading(*, before_user_code: bool = False) -> Iterator[None]:
    """What is imported inside goes straight to the oldest generation.

    Before any of the user's code has run it can be left out of collections for good, even those at exit.
    """
    enabled, frozen = gc.isenabled(), gc.get_freeze_count()
    gc.disable()
    try:
        yield
    finally:
        if not frozen:
            gc.freeze()
            if not before_user_code:
                gc.unfreeze()
        if enabled:
            gc.enable()
