"""Hostfiles, as Open MPI and MPICH write them."""

import re
from pathlib import Path

from mvmpi.errors import UserError

HOST = re.compile(r"(?:\w[\w.-]*@)?\w[\w.-]*", re.ASCII)
SLOTS = re.compile(r"(?:slots|cpu|count)=(\d{1,4})")
IGNORED = re.compile(r"(?:max[-_]slots|binding|ifhn)=\S+")
MAX_RANKS = 256
MAX_BYTES = 1 << 20


def read_hostfile(path: Path) -> list[str]:
    """Give each rank's host. A line that gives no number of slots is one camera."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is missing, or too large for a hostfile.")
    hosts: list[str] = []
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), start=1):
        line = re.sub(r"\s*=\s*", "=", line.partition("#")[0])
        if words := re.sub(r"^(\s*[^\s:]+):(\d+)", r"\1 slots=\2", line).split():
            place, slots = f"{path}, line {number}", 1
            check_host(words[0], place)
            for word in words[1:]:
                if found := SLOTS.fullmatch(word):
                    slots = int(found[1])
                elif not IGNORED.fullmatch(word):
                    raise UserError(f"{place}: cannot use {word!r}. Write HOST slots=N, or HOST:N.")
            hosts += [words[0]] * slots
            if len(hosts) > MAX_RANKS:
                raise UserError(f"{place}: there are over {MAX_RANKS} slots, which is the limit.")
    if not hosts:
        raise UserError(f"{path} names no host. Put one on each line.")
    return hosts


def check_host(name: str, place: str) -> None:
    """mpirun passes names through a shell, so only plain ones are safe."""
    if not HOST.fullmatch(name):
        raise UserError(
            f"{place}: {name!r} is not a host name. Give a name or an IPv4 address, in UTF-8."
        )
