"""On the first host of `mvmpi testbed --ssh`: launch a run, and harm its hosts at set frames.

`python -m benchmarks.saboteur PLAN` prints the run's lines, each with the second it came in.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.commands import MVMPI

SIGNALS = {"stop": signal.SIGSTOP, "resume": signal.SIGCONT, "kill": signal.SIGKILL}
DROPS = {"cut": "drop", "lossy": "numgen random mod 100 < 5 drop"}
Act = tuple[int, str, list[str]]  # after this frame, do this to these hosts


def act(action: str, host: str) -> None:
    if action in SIGNALS:
        _signal(host, b"mvmpi.infer", SIGNALS[action])
    elif action in DROPS:
        hooks = ("input", "output") if action == "cut" else ("input",)
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; "
            f"{hook[0]}ifname wlan0 {DROPS[action]}; }}; "
            for hook in hooks
        )
        _on(host, f"nft 'table inet fault {{ {''.join(chains)} }}'")
    elif action == "mend":
        _on(host, "nft flush ruleset")
    elif action == "crash":  # every process, MPI's daemon and sshd among them
        _signal(host, b"", signal.SIGKILL)
    elif action == "boot":
        _on(host, "nft flush ruleset; start-sshd")
    else:
        raise ValueError(action)


def _on(host: str, script: str) -> str:
    return subprocess.run(
        ["on", host, script], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _signal(host: str, word: bytes, number: int) -> None:
    """The test bed's /proc shows its own processes and no others."""
    network = _on(host, "readlink /proc/self/ns/net").strip()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            chosen = word in words[:3] if word else words[0] != b"sleep"
            if chosen and os.readlink(process / "ns/net") == network:
                os.kill(int(process.name), number)


def main(launch: list[str], acts: list[Act]) -> int:
    """`launch` is what follows `mvmpi launch`."""
    command = [*MVMPI, "launch", "--hostfile", os.environ["HOSTFILE"], *launch]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for line in map(json.loads, process.stdout or ()):
            print(json.dumps(line | {"came": time.monotonic()}), flush=True)
            for frame, action, hosts in acts:
                for host in hosts if frame == line.get("frame") else ():
                    act(action, host)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(**json.loads(sys.argv[1])))
