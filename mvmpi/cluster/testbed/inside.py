"""The test bed's first process: it makes the hosts, and runs one command among them."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from mvmpi.cluster.mpirun import installed_mpi
from mvmpi.cluster.testbed.radio import SUBNET, build_medium, configure_host, enter, must, new_host
from mvmpi.errors import UserError

# Any folder would do to mount over. This one is in the test bed's own /proc, so it hides
# nothing of the user's and leaves nothing on disk.
SCRATCH = Path("/proc/fs")
HOME = SCRATCH / "home"


def main(hosts: int, bits_per_s: int, root: int, ssh: bool, command: list[str]) -> int:
    if os.getpid() != 1:
        raise UserError("this module changes the network it runs in. Use `mvmpi testbed`.")
    signal.signal(signal.SIGINT, lambda *_: None)  # the command has it too, and ends the ranks
    must(["mount", "-t", "tmpfs", "scratch", str(SCRATCH)])
    names = {number: f"pi{number}" for number in range(1, hosts + 1)}
    addresses = "".join(f"{SUBNET}.{number} {name}\n" for number, name in names.items())
    _replace("/etc/hosts", "127.0.0.1 localhost\n" + addresses)
    (SCRATCH / "hostfile").write_text("".join(f"{name} slots=1\n" for name in names.values()))
    if ssh:
        _prepare_ssh()
    holders = {number: new_host(name) for number, name in names.items()}
    build_medium(holders, bits_per_s)
    for number, holder in holders.items():
        configure_host(number, holder, hosts, lossless=not ssh)
    cases = "".join(f"{names[number]}) pid={pid};; " for number, pid in holders.items())
    enter_any = f'nsenter -t "$pid" -n -u {"-m" if ssh else ""}'
    _script("on", f'case $1 in {cases}esac\nshift\nexec {enter_any} sh -c "$*"')

    environment = os.environ | {"TMPDIR": str(SCRATCH)}
    if ssh:
        for name in names.values():
            own = f"mkdir {SCRATCH}/{name} && mount --bind {SCRATCH}/{name} {HOME}"
            must([str(SCRATCH / "bin/on"), name, f"{own} && {SCRATCH}/bin/start-sshd"])
        environment = {name: value for name, value in environment.items() if "XDG_" not in name}
        environment |= {"HOME": str(HOME), "HOSTFILE": str(SCRATCH / "hostfile")}
        environment["PATH"] += f":{SCRATCH}/bin"
        command = ["-m", "env", f"--chdir={os.getcwd()}", *command]
    else:
        mpi = installed_mpi()
        if not mpi.is_open_mpi:
            raise UserError(
                f"the test bed starts only Open MPI this way, not {mpi.vendor}. Use --ssh."
            )
        command = [
            *(*mpi.mpirun(), "--hostfile", str(SCRATCH / "hostfile"), "-np", str(hosts)),
            *mpi.for_ssh("agent", str(SCRATCH / "bin/on")),
            *mpi.for_ssh("no_tree_spawn", "1"),
            *("--mca", "pml", "ob1", "--mca", "btl", "self,tcp", *command),
        ]
    # mpirun runs on p's host, so that the answers stay off the air.
    process = subprocess.Popen([*enter(holders[root + 1]), *command], env=environment)
    while (ended := os.wait())[0] != process.pid:
        pass  # the first process must clear away every orphan
    return os.waitstatus_to_exitcode(ended[1])


def _prepare_ssh() -> None:
    """All hosts share two throwaway keys, and each will have a home of its own."""
    for key in "host_key", "user_key":
        must(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(SCRATCH / key)])
    (SCRATCH / "known_hosts").write_text("* " + (SCRATCH / "host_key.pub").read_text())
    _replace(
        "/etc/ssh/ssh_config",
        f"IdentityFile {SCRATCH}/user_key\nIdentitiesOnly yes\nKexAlgorithms curve25519-sha256\n"
        f"UserKnownHostsFile {SCRATCH}/known_hosts\nUpdateHostKeys no\n",
    )
    (SCRATCH / "sshd_config").write_text(
        f"HostKey {SCRATCH}/host_key\nAuthorizedKeysFile {SCRATCH}/user_key.pub\nStrictModes no\n"
        f"PasswordAuthentication no\nPidFile none\nMaxStartups 100\n"
        f"SetEnv TMPDIR={SCRATCH}\n"
    )
    users = Path("/etc/passwd").read_text()
    _replace("/etc/passwd", re.sub(r"(?m)^root:.*", f"root:x:0:0::{HOME}:/bin/bash", users))
    HOME.mkdir()
    must(["mount", "-t", "tmpfs", "run", "/run"])
    Path("/run/sshd").mkdir()
    _script("start-sshd", f"exec /usr/sbin/sshd -f {SCRATCH}/sshd_config")


def _replace(path: str, text: str) -> None:
    (own := SCRATCH / Path(path).name).write_text(text)
    must(["mount", "--bind", str(own), path])


def _script(name: str, text: str) -> None:
    (path := SCRATCH / "bin" / name).parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


if __name__ == "__main__":
    try:
        sys.exit(main(**json.loads(sys.argv[1])))
    except UserError as error:
        sys.exit(f"mvmpi: {error}")
