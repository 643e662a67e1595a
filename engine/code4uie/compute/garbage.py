"""Fewer collections of garbage while a job runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """A job makes next to no cycles, so each collection would only walk through the calls in flight."""
    usual = gc.get_threshold()[0]
    if not 0 < usual < _YOUNG_OBJECTS:  # Another job, or the program itself, has seen to it.
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(usual)
