"""Run a command on emulated hosts, in namespaces that vanish with it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from mvmpi.errors import UserError

PACKAGES = {"ip": "iproute2", "tc": "iproute2", "hostname": "hostname"} | dict.fromkeys(
    ("unshare", "nsenter", "setpriv", "mount"), "util-linux"
)
UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
STOP_WITHIN_S = 5


def bits_per_second(rate: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]?)bit(?:/s)?", rate.lower())
    bits = round(float(found[1]) * UNITS[found[2]]) if found else 0
    if not 1e4 <= bits <= 1e10:
        raise UserError(f"the rate '{rate}' is not from 10kbit to 10gbit. Write it like 4mbit.")
    return bits


def run_on_testbed(
    hosts: int,
    rate: str,
    command: Sequence[str],
    stdout: IO[str] | None = None,
    root: int = 0,
    *,
    ssh: bool = False,
) -> int:
    """Run `command` as one rank on each host, or with `ssh` once on the first; give its status."""
    plan = {"hosts": hosts, "bits_per_s": bits_per_second(rate), "root": root, "ssh": ssh}
    inside = [
        sys.executable,
        "-m",
        "mvmpi.cluster.testbed.inside",
        json.dumps(plan | {"command": command}),
    ]
    if ssh and os.geteuid():
        raise UserError("only root can make namespaces that run sshd. Run --ssh with sudo.")
    environment = os.environ | {"PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"}
    for program, package in (PACKAGES | ({"sshd": "openssh-server"} if ssh else {})).items():
        if not shutil.which(program, path=environment["PATH"]):
            raise UserError(f"the test bed needs `{program}`. Install the package {package}.")
    # Everything lives in a process namespace whose first process dies with this one.
    isolate = ["setpriv", "--pdeathsig", "KILL", "unshare", "--net", "--mount", "--pid"]
    isolate += ["--kill-child", "--mount-proc", *(["--map-root-user"] if os.geteuid() else [])]
    tried = subprocess.run([*isolate, "true"], env=environment, capture_output=True, text=True)
    if tried.returncode:
        raise UserError(
            f"this system does not let the test bed make namespaces ({tried.stderr.strip()}). "
            "Run it as root, allow unprivileged user namespaces, or make the container privileged."
        )
    with subprocess.Popen(
        [*isolate, *inside],
        env=environment,
        stdin=None if ssh else subprocess.DEVNULL,
        stdout=stdout,
        start_new_session=True,  # so that mpirun hears of a Ctrl-C once, from here
    ) as testbed:
        try:
            return testbed.wait()
        except KeyboardInterrupt:
            os.killpg(testbed.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                testbed.wait(STOP_WITHIN_S)
            raise
        finally:
            testbed.kill()
