"""Faults that the user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Shown without a traceback, so its text names the cause, the place and the remedy."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f"{error.name} is not installed. In the mvmpi folder, run: pip install '.[{extra}]'"
        ) from error
