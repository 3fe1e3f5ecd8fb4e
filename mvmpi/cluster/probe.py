"""What a host tells of itself before a launch."""

import hashlib
import json
import os
import platform
import shutil
import socket
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mvmpi
from mvmpi.cluster import remote
from mvmpi.cluster.mpirun import installed_mpi


def fingerprint() -> str:
    """Name this mvmpi by its source too, since a version's number does not show an edit."""
    package, digest = Path(mvmpi.__file__).parent, hashlib.sha256()
    for path in [*sorted(package.rglob("*.py")), package / "bundled/model/model.json"]:
        digest.update(path.read_bytes())
    return f"{mvmpi.__version__}+{digest.hexdigest()[:8]}"


def facts_of_this_host(
    folder: str, names: list[str], logins: list[str], paths: list[str], programs: list[str]
) -> dict[str, Any]:
    with suppress(OSError):
        os.chdir(folder)
    mpi = installed_mpi()
    launcher = remote.run([mpi.program, "--version"], 20).stdout
    tried = remote.on_each(lambda host: remote.run(remote.ssh(host, "true", 10), 20), logins)
    return {
        "mvmpi": fingerprint(),
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "path of Python": sys.executable,
        "MPI": f"{mpi.vendor} {'.'.join(map(str, mpi.version))}",
        "foreign_mpirun": mpi.program if ("HYDRA" in launcher) == mpi.is_open_mpi else None,
        "hostname": socket.gethostname(),
        "interfaces": _interfaces() if names else {},
        "addresses": remote.on_each(_address_of, names),
        "refused": {host: done.stderr for host, done in tried.items() if done.returncode},
        "missing": [path for path in paths if not os.path.exists(os.path.expanduser(path))]
        + [program for program in programs if not shutil.which(program)],
        "has_video": bool(find_spec("av") and find_spec("watchfiles")),
    }


def _interfaces() -> dict[str, str]:
    """Give the interface of each of this host's IPv4 addresses, written with its prefix."""
    program = shutil.which("ip", path=f"{os.environ.get('PATH')}:/usr/sbin:/sbin")
    links = (
        json.loads(remote.run([program, "-json", "-4", "address"], 20).stdout) if program else []
    )
    return {
        f"{each['local']}/{each['prefixlen']}": link["ifname"]
        for link in links
        for each in link["addr_info"]
    }


def _address_of(name: str) -> str | None:
    try:
        return socket.gethostbyname(name.rpartition("@")[2])
    except OSError:
        return None
