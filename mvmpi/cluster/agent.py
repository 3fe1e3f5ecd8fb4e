"""What `launch` and `capture` start on a host. Requests and replies are JSON lines."""

import base64
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from mvmpi.cluster.loopback import confine
from mvmpi.cluster.mpirun import INFER, installed_mpi
from mvmpi.errors import UserError

GRACE_S = 2.0
SHOT_PIXELS = 1280


def probe(**request: Any) -> None:
    from mvmpi.cluster.probe import facts_of_this_host

    engine = request.pop("engine")
    _reply(facts_of_this_host(**request))
    __import__(engine)  # last, since on the wrong processor it kills the process
    _reply(True)


def ranks(
    slots: dict[str, int], networks: list[str], interface: str | None, tolerant: bool, orders: dict
) -> None:
    """Run mpirun here, on p's host, so that the answers stay off the air."""
    mpi, orders["stint"]["since"] = installed_mpi(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        # In a private file, since a command line would show cameras' passwords to all.
        (path := Path(folder, "orders.json")).write_text(json.dumps(orders))
        if len(slots) == 1:
            command = mpi.here(sum(slots.values()))
        else:
            command = mpi.across(slots, networks, interface, Path(folder))
        command += [*(mpi.surviving_crashes() if tolerant else ()), *INFER, "--orders", str(path)]
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        if len(slots) == 1:
            threading.Thread(target=confine, args=[job.pid], daemon=True).start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        threading.Thread(target=_interrupt_at_end_of_input, daemon=True).start()
        with suppress(KeyboardInterrupt):
            job.wait()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        job.terminate()
        with suppress(subprocess.TimeoutExpired):
            job.wait(GRACE_S)
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if os.getsid(pid) == job.pid:  # mpirun leaves a rank that is stuck
                    os.kill(pid, signal.SIGKILL)


def shards(run: str, seats: list[int]) -> None:
    """Hand over each shard, and delete it once the other side has it on disk."""
    from mvmpi.results.shards import shard_path

    for seat in seats:
        if (path := shard_path(run, seat)).exists():
            _reply([seat, base64.b64encode(path.read_bytes()).decode()])
            if sys.stdin.readline():
                path.unlink()


def camera(**settings: Any) -> None:
    """Say when the camera is ready; then, on each request, give its newest picture and its age."""
    from mvmpi.data.cameras import Camera
    from mvmpi.data.watcher import Watcher

    watcher = Watcher(Camera(**settings), SHOT_PIXELS // 2)
    while not watcher.has_settled():
        time.sleep(0.02)
    _reply({})
    for _ in sys.stdin:
        watcher.play()
        asked, jpeg = time.monotonic(), io.BytesIO()
        if newest := watcher.newest():
            newest[0].thumbnail((SHOT_PIXELS, SHOT_PIXELS))
            newest[0].save(jpeg, "JPEG", quality=92)
        shot = base64.b64encode(jpeg.getvalue()).decode()
        _reply({"jpeg": shot, "age": asked - newest[1]} if newest else {})
    watcher.close()


def _interrupt_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def _reply(value: Any) -> None:
    print(json.dumps(value), flush=True)


if __name__ == "__main__":
    asked_for = json.loads(sys.stdin.readline())
    tasks: dict[str, Any] = {task.__name__: task for task in (probe, ranks, shards, camera)}
    try:
        tasks[asked_for.pop("do")](**asked_for)
    except UserError as error:
        _reply({"error": str(error)})
