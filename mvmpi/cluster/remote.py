"""Running things on a host: over ssh, or directly if it is this one."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

from mvmpi.data.cameras import is_this_host
from mvmpi.defaults import NODE_FOLDER

T = TypeVar("T")

CONNECT_S = 3
is_here = cache(is_this_host)


def shell(host: str, script: str, connect_s: int = 4 * CONNECT_S) -> list[str]:
    return ["sh", "-c", script] if is_here(host) else ssh(host, script, connect_s)


def ssh(host: str, script: str, connect_s: int) -> list[str]:
    options = "BatchMode=yes", f"ConnectTimeout={connect_s}", "ServerAliveInterval=10"
    return [
        "ssh",
        "-T",
        *(f"-o{each}" for each in options),
        "--",
        host,
        f"sh -c {shlex.quote(script)}",
    ]


def run(command: list[str], limit_s: float, text: str = "") -> subprocess.CompletedProcess[str]:
    """A command that takes too long ends as a failed ssh does."""
    try:
        return subprocess.run(
            command,
            input=text,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=limit_s,
            cwd=Path.home(),
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 255, "", f"no answer in {limit_s:g} s")
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 255, "", "ssh is not installed")


def answers(host: str) -> bool:
    return run(shell(host, "true", CONNECT_S), 3 * CONNECT_S).returncode == 0


def last_line(text: str) -> str:
    return (text.strip().splitlines() or ["no message"])[-1].strip().rstrip(".")


def login_problem(host: str, stderr: str, source: str = "") -> str:
    where = f"on {source}, " if source else ""
    return (
        f"{where}ssh to it fails ({last_line(stderr)}). Check that it is on and its name is known, "
        f"then {where}run: ssh-copy-id {host}"
    )


def on_each(work: Callable[[str], T], hosts: Iterable[str]) -> dict[str, T]:
    hosts = list(dict.fromkeys(hosts))
    with ThreadPoolExecutor(64) as pool:
        return dict(zip(hosts, pool.map(work, hosts), strict=True))


def agent_script(hosts: Iterable[str]) -> str:
    """Start the agent in `mvmpi setup`'s Python, or in one at the path of this one."""
    own = shlex.quote(sys.executable)
    pythons = (
        own if all(map(is_here, hosts)) else f'"$HOME/{NODE_FOLDER}/venv/bin/python" {own} python3'
    )
    find = f'for python in {pythons}; do command -v "$python" >/dev/null && break; done'
    return f'{find}; exec "$python" -m mvmpi.cluster.agent'


class Agent:
    """`mvmpi.cluster.agent` on a host. All that it is told goes as JSON, never through a shell."""

    def __init__(self, host: str, script: str, stderr: int | None, /, **request: Any) -> None:
        self.process = subprocess.Popen(
            shell(host, script),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=Path.home(),
            start_new_session=True,  # Ctrl-C is for its owner to handle
        )
        assert self.process.stdin and self.process.stdout
        self._input: IO[bytes] = self.process.stdin
        self.output: IO[bytes] = self.process.stdout
        self.tell(request)

    def tell(self, value: Any) -> None:
        try:
            self._input.write(json.dumps(value).encode() + b"\n")
            self._input.flush()
        except BrokenPipeError:
            pass  # its end shows in `hear`

    def hear(self) -> Any:
        line = self.output.readline()
        return json.loads(line) if line.endswith(b"\n") else None

    def stop(self, patience_s: float = 5) -> None:
        """An agent ends, with all that it started, when its input does."""
        try:
            self._input.close()
            self.process.wait(patience_s)
        except (BrokenPipeError, subprocess.TimeoutExpired):
            self.process.terminate()
