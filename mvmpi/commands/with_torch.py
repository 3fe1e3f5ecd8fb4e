"""Importing the code that needs torch."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from mvmpi.errors import needs_extra


@contextmanager
def importing_torch() -> Iterator[None]:
    # Threads that spin for each other make training crawl as soon as anything else takes a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Searching the objects that torch makes for garbage would take seconds.
    gc.disable()
    try:
        with needs_extra("train"):
            yield
    finally:
        gc.freeze()
        gc.enable()
