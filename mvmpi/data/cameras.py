"""The cameras file: which host has which view, and where its pictures come from."""

import os
import re
import shlex
import socket
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mvmpi.data.views import MAX_VIEWS
from mvmpi.errors import UserError

MAX_AGE_S, LONGEST_AGE_S = 2.0, 30
MAX_BYTES = 1 << 20
NO_PICTURES = "no camera gives a picture. Check the cameras file, and the notes above."
KINDS: dict[str, Any] = {
    **dict.fromkeys(("host", "source", "command"), str),
    **{"view": int, "max_age": int | float, "options": dict},
}


@dataclass(frozen=True)
class Camera:
    view: int
    host: str = ""
    source: str = field(default="", repr=False)
    command: str = field(default="", repr=False)
    max_age: float = MAX_AGE_S
    options: dict[str, str] = field(default_factory=dict, repr=False)
    folder: str = ""  # the cameras file's, where a command runs

    def __str__(self) -> str:
        """Name it without any password."""
        where = shlex.split(self.command)[0] if self.command else without_secrets(self.source)
        return f"view {self.view} ({where})"


def is_cameras_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def without_secrets(text: str) -> str:
    """Cut each URL down to its host, since cameras take passwords in the path and query too."""
    before, mark, url = text.partition("://")
    host, *rest = re.split("[/?#]", url, maxsplit=1)
    # With an @ further on, what looks like the host could be the start of a password.
    return before + mark + ("..." if "@" in "".join(rest) else host.rpartition("@")[2])


def read_cameras(path: Path) -> list[Camera]:
    """List the cameras in the order of their views."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is missing, or too large for a cameras file.")
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise UserError(
            f"{path} is not TOML in UTF-8 ({error}). "
            'Write each setting as name = "text", with plain quotes and spaces.'
        ) from error
    entries = stored.pop("camera", None)
    tables = isinstance(entries, list) and all(isinstance(each, dict) for each in entries)
    if not tables or not 0 < len(entries) <= MAX_VIEWS:
        raise UserError(f"{path} needs a [[camera]] table for each of 1 to {MAX_VIEWS} cameras.")
    _check_settings(f"{path}, above the cameras", stored)
    cameras = [
        _camera(f"{path}, camera {place + 1}", {"view": place} | stored | entry, path.parent)
        for place, entry in enumerate(entries)
    ]
    if len({camera.view for camera in cameras}) < len(cameras):
        raise UserError(f"{path} gives two cameras one view. Number them all, or none.")
    return sorted(cameras, key=lambda camera: camera.view)


def is_this_host(name: str) -> bool:
    name, own = name.rpartition("@")[2], socket.gethostname()
    if name.removesuffix(".local") in ("localhost", own, own.partition(".")[0]):
        return True
    try:
        with socket.socket() as probe:
            probe.bind((name, 0))  # only an address of this host's own can be bound
    except OSError:
        return False
    return True


def _check_settings(place: str, entry: dict[str, Any]) -> None:
    for key, value in entry.items():
        if key not in KINDS:
            raise UserError(f"{place}: there is no setting '{key}'. Use {', '.join(KINDS)}.")
        if not isinstance(value, KINDS[key]):
            raise UserError(f"{place}: {key} is of the wrong kind. Quote text, and not numbers.")
        if isinstance(value, str) and "\xa0" in value:
            raise UserError(f"{place}: {key} has a no-break space in it. Type a plain one.")
    view, max_age = entry.get("view", 0), entry.get("max_age", 1)
    if not (0 <= view < MAX_VIEWS and 0 < max_age <= LONGEST_AGE_S):
        raise UserError(
            f"{place}: view must be from 0 to {MAX_VIEWS - 1}, and max_age up to {LONGEST_AGE_S} s."
        )


def _camera(place: str, entry: dict[str, Any], folder: Path) -> Camera:
    _check_settings(place, entry)
    source, command = entry.get("source", "").strip(), entry.get("command", "").strip()
    if bool(source) == bool(command):
        raise UserError(f"{place}: give either a source or a command.")
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UserError(f"{place}: the command has a quote that is not closed.") from error
    if words and "=" in words[0]:
        raise UserError(
            f"{place}: no shell runs a command. To set a variable, begin it with `env`."
        )
    if words and "/" in words[0]:
        command = shlex.join([os.path.abspath(folder / words[0]), *words[1:]])
    if "://" not in source and re.match(r"[\w.]+:", source):
        raise UserError(f"{place}: the source is not quite a URL. Begin it as rtsp:// or http://.")
    if source and "://" not in source and not source.startswith("~"):
        source = os.path.abspath(folder / source)
    options = {name: str(value) for name, value in entry.get("options", {}).items()}
    return replace(
        Camera(**entry),
        source=source,
        command=command,
        options=options,
        folder=os.path.abspath(folder),
    )
