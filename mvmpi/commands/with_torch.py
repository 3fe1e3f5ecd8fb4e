"""Importing the code that needs torch."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from mvmpi.errors import needs_extra


@contextmanager
def importing_torch() -> Iterator[None]:
    """Keep the garbage collector off the objects that torch makes: they would cost it seconds."""
    gc.disable()
    try:
        with needs_extra("train"):
            yield
    finally:
        gc.freeze()
        gc.enable()
