"""Install a node's part of mvmpi on hosts, over ssh, from wheels that this machine pushes."""

import subprocess
import tarfile
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mvmpi.cluster import remote
from mvmpi.cluster.mpirun import OPEN_MPI_SETTINGS
from mvmpi.cluster.wheels import System
from mvmpi.console import note
from mvmpi.defaults import NODE_FOLDER
from mvmpi.errors import UserError
from mvmpi.files import sha256

OLDEST_PYTHON = 3, 11
SURVEY = f"""
python=$(PATH=/usr/bin:$PATH python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
echo mvmpi $(getconf LONG_BIT) $(uname -m) ${{python:-0.0}} $(getconf GNU_LIBC_VERSION)
cat "$HOME/{NODE_FOLDER}/venv/installed" 2>/dev/null || true
"""
# The folder `bin` has only what mpirun must find, so that `python3` and `pip` stay the system's.
# Its line goes first in .bashrc, which returns early for a command that comes over ssh.
INSTALL = f"""
set -e
folder=$HOME/{NODE_FOLDER}
mkdir -p "$folder/bin" && cd "$folder"
rm -rf incoming && mkdir incoming && tar xf - -C incoming
PATH=/usr/bin:$PATH python3 -m venv --without-pip venv
if ls incoming/*.whl >/dev/null 2>&1; then
    rm -f venv/installed
    venv/bin/python "$(echo incoming/pip-*.whl)/pip" --isolated --quiet install \
        --no-index --no-deps --force-reinstall incoming/*.whl
    mv incoming/installed venv/installed
fi
rm -rf incoming
for name in python mvmpi mpirun mpiexec prted; do
    [ -e venv/bin/$name ] || continue
    printf '#!/bin/sh\\nexec env {" ".join(OPEN_MPI_SETTINGS)} "%s" "$@"\\n' \
        "$PWD/venv/bin/$name" >bin/$name
    chmod +x bin/$name
done
line='export PATH="$HOME/{NODE_FOLDER}/bin:$PATH"  # mvmpi'
touch "$HOME/.bashrc"
if ! grep -qxF "$line" "$HOME/.bashrc"; then
    [ -s "$HOME/.bashrc" ] || echo >"$HOME/.bashrc"
    sed -i --follow-symlinks "1i $line" "$HOME/.bashrc"
fi
ORT_DISABLE_TELEMETRY=1 venv/bin/python -c 'import mvmpi, onnxruntime'
"""


@dataclass(frozen=True)
class Node:
    system: System
    installed: frozenset[str]


def survey(host: str) -> Node:
    done = remote.run(remote.shell(host, SURVEY), 60)
    _, found, rest = done.stdout.partition("mvmpi ")
    if not found:
        raise UserError(remote.login_problem(host, done.stderr))
    first, *installed = rest.splitlines()
    bits, machine, python, *libc = first.split()
    if bits != "64" or not libc:
        raise UserError("it is not a 64-bit system with glibc. Install 64-bit Raspberry Pi OS.")
    if tuple(map(int, python.split("."))) < OLDEST_PYTHON:
        raise UserError("it has no python3 of 3.11 or later. Install Raspberry Pi OS 12 or later.")
    return Node(System(machine, python, int(libc[-1].split(".")[1])), frozenset(installed))


def stamps_of(system: System, wheels: list[Path]) -> dict[Path, str]:
    return {wheel: f"{system.python} {wheel.name} {sha256(wheel)[:16]}" for wheel in wheels}


def install(host: str, node: Node, stamps: dict[Path, str]) -> str:
    """Push and install the wheels that the node lacks, and say what was done."""
    lacking = [wheel for wheel, stamp in stamps.items() if stamp not in node.installed]
    pushed = {*lacking, *(wheel for wheel in stamps if lacking and wheel.name.startswith("pip-"))}
    if lacking:
        note(f"Pushing {sum(wheel.stat().st_size for wheel in pushed) / 1e6:.0f} MB to {host}.")
    with tempfile.NamedTemporaryFile("w") as listing, tempfile.TemporaryFile("w+") as errors:
        print(*stamps.values(), sep="\n", file=listing, flush=True)
        command = remote.shell(host, INSTALL)
        with (
            subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=errors, stderr=errors
            ) as process,
            suppress(BrokenPipeError),  # if it ends early, its own message says why
            tarfile.open(fileobj=process.stdin, mode="w|") as archive,
        ):
            archive.add(listing.name, "installed")
            for wheel in pushed:
                archive.add(wheel, wheel.name)
        if process.returncode:
            errors.seek(0)
            cause = remote.last_line(errors.read())
            raise UserError(f"the install failed ({cause}). Mend that, and run this again.")
    return f"installed {len(lacking)} packages" if lacking else "up to date"
