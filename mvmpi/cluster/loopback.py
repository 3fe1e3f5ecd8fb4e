"""Keep other machines from a local run's mpirun.

It listens on every interface, and no option of Open MPI 5.0 stops that. But a parent may take a
copy of its child's socket, and tie that to the loopback device.
"""

import ctypes
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from mvmpi.console import note

PIDFD_GETFD = 438  # the system call, on x86-64 and on Arm
LISTENING = "0A"
START_UP_S = 10


def confine(pid: int) -> None:
    """Watch a child while it starts, and tie each port that it opens."""
    began, tied = time.monotonic(), set[str]()
    try:
        while (age := time.monotonic() - began) < START_UP_S:
            ports = _listening() - tied
            for entry in list(os.scandir(f"/proc/{pid}/fd")):
                with suppress(FileNotFoundError):
                    if (target := os.readlink(entry)) in ports:
                        _tie(pid, int(entry.name))
                        tied.add(target)
            time.sleep(0.005 + age / 4)
    except OSError as error:
        if os.path.exists(f"/proc/{pid}/fd/1"):
            note(f"This system does not let mvmpi close mpirun's port to other machines ({error}).")


def _listening() -> set[str]:
    tables = (path.read_text() for path in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table.splitlines())
    return {f"socket:[{row[9]}]" for row in rows if row[3] == LISTENING}


def _tie(pid: int, descriptor: int) -> None:
    process = os.pidfd_open(pid)
    copy = ctypes.CDLL(None, use_errno=True).syscall(PIDFD_GETFD, process, descriptor, 0)
    os.close(process)
    if copy < 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    with socket.socket(fileno=copy) as own:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
