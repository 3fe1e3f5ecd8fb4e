"""Faults, and how they are told."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from mvmpi.defaults import NODE_FOLDER


class UserError(Exception):
    """Shown without a traceback, so its text names the cause, the place and the remedy."""


class Refusal(Exception):
    """Ends a job that has not begun. Every rank raises it, and only the lead's has text."""


class Failure(Exception):
    """Ends a job. Its text names the rank and host. A restart cannot mend one that is `lasting`."""

    def __init__(self, text: str, lasting: bool = False) -> None:
        super().__init__(text, lasting)
        self.lasting = lasting

    def __str__(self) -> str:
        return self.args[0]


def describe(error: BaseException) -> str:
    if isinstance(error, UserError | OSError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (at {place.filename}:{place.lineno})"


def check_root(root: int, ranks: int) -> None:
    if root >= ranks:
        raise UserError(f"--root is {root}, but the ranks are 0 to {ranks - 1}.")


def say(text: str) -> None:
    print(f"mvmpi: {text}", file=sys.stderr, flush=True)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        where = "In the mvmpi folder"
        if NODE_FOLDER in sys.prefix:
            where = "A node has only its own part. In a Python environment with the mvmpi folder"
        raise UserError(
            f"{error.name} is not installed. {where}, run: pip install '.[{extra}]'"
        ) from error
