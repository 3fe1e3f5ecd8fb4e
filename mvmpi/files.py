"""Outputs that are written whole or not at all, and never over a file unasked."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mvmpi.errors import UserError


def check_output(path: Path, *, force: bool) -> None:
    """Refuse a file that cannot or should not be written, before any long work."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not force:
        raise UserError(f"{path} exists. Choose another name, or pass --force to replace it.")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"cannot write {path}: {path.parent} is missing or read-only.")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a path for a file or folder that takes the place of `path` if nothing goes wrong."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        draft = Path(scratch, "draft" + path.suffix)
        yield draft
        for written in filter(Path.is_file, (draft, *draft.glob("*"))):
            with written.open("rb") as file:
                os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
        if path.is_dir():
            path.rename(Path(scratch, "replaced"))
        draft.replace(path)


def user_folder(kind: str) -> Path:
    """Give mvmpi's own folder for the user's `state` or `cache`."""
    usual = Path.home() / {"state": ".local/state", "cache": ".cache"}[kind]
    return Path(os.environ.get(f"XDG_{kind.upper()}_HOME") or usual, "mvmpi")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
