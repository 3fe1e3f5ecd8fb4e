"""Running the product as users do, always with a time limit."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from mvmpi.cluster.mpirun import INFER, local_ranks

ROOT = Path(__file__).parent.parent
SCHEMES = ["max", "avg", "safs", "esafs", "mrvp-avg", "mrvp-max", "vote", "code", "cascade"]
MVMPI = [sys.executable, "-m", "mvmpi"]


@contextmanager
def started(command, **options):
    """Yield a process in a session of its own, of which nothing outlives the block."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    words = [str(word) for word in command]
    with subprocess.Popen(words, text=True, start_new_session=True, **pipes | options) as process:
        try:
            yield process
        finally:
            for pid in session(process.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def processes():
    """Yield the id, parent and session of each living process."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent, _, leader = path.read_text().rsplit(")")[-1].split()[:4]
            if state != "Z":
                yield int(path.parent.name), int(parent), int(leader)


def session(leader):
    return [pid for pid, _, its_leader in processes() if its_leader == leader]


def descendants(ancestor):
    children = [pid for pid, parent, _ in processes() if parent == ancestor]
    return children + [pid for child in children for pid in descendants(child)]


def all_end(pids, within=10):
    deadline = time.monotonic() + within
    while {pid for pid, _, _ in processes()} & {*pids}:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def run(command, limit=120, **options):
    with started(command, **options) as process:
        out, err = process.communicate(timeout=limit)
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def infer_command(ranks, *options, before=None):
    """`before` is Python that each rank runs first, with `rank` set."""
    if not before:
        return [*local_ranks(ranks), *INFER, *options]
    script = "import os, sys, time\nfrom mvmpi import infer\n"
    script += (
        f"rank = int(os.environ.get('OMPI_COMM_WORLD_RANK') or os.environ['PMI_RANK'])\n{before}\n"
    )
    script += "sys.exit(infer.main(sys.argv[1:]))"
    return [*local_ranks(ranks), sys.executable, "-c", script, *options]


def frames_and_summary(done):
    assert done.returncode == 0, done.stderr
    *frames, last = map(json.loads, done.stdout.splitlines())
    return frames, last["summary"]


def infer(ranks, *options, before=None):
    return frames_and_summary(run(infer_command(ranks, "--json", *options, before=before)))


def the_message(done):
    """Give the one message of a run that failed as it should."""
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("mvmpi: ")]
    return message
