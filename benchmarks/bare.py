"""The least that a frame could cost: CNN1 and one gather in a plain loop, or either alone."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

from benchmarks.case import Case
from mvmpi.data.views_file import ViewsFile
from mvmpi.model import Model
from mvmpi.node.clock import Backoff
from mvmpi.node.crew import Crew
from mvmpi.node.engines import open_engine
from mvmpi.node.host import Meter
from mvmpi.node.sync import measure_offsets, start_together
from mvmpi.parallel import cores

WORLD = MPI.COMM_WORLD


def wait(request: MPI.Request) -> None:
    backoff = Backoff()
    while not request.Test():
        backoff.sleep()


def gather_loop(case: Case, views: Path, frames: int, fps: float) -> dict[str, Any]:
    """Give rank 0 the latencies, and what was on the air. Images are read beforehand."""
    cnn1 = _cnn1(case, views) if case.method == "bare" else lambda: None
    crew = Crew(WORLD)
    clock = start_together(crew, measure_offsets(crew))
    gathered = np.zeros((WORLD.size, case.message_bytes), np.uint8)
    latencies, wrong = [], 0
    meter = Meter()
    for frame in range(frames):
        mine = np.full(case.message_bytes, (frame + crew.rank) % 256, np.uint8)
        time.sleep(max(0, frame / fps - clock.now()))
        cnn1()
        wait(WORLD.Igather(mine, gathered, 0))
        latencies.append(1000 * (clock.now() - frame / fps))
        wrong += crew.leads and ((frame + np.arange(WORLD.size)) % 256 != gathered.T).any()
    time.sleep(max(0, frames / fps - clock.now()))
    used = meter.read()
    wait(WORLD.Ibarrier())
    crew.introduce()
    hosts = dict(zip(crew.hosts.values(), crew.collect(used), strict=False)).values()
    crew.flush()
    wait(WORLD.Ibarrier())
    air = {
        name: sum(each[name] for each in hosts) / frames if len(hosts) > 1 else None
        for name in ("air_bytes", "air_packets")
    }
    sent = {"payload_bytes": (WORLD.size - 1) * case.message_bytes, "messages": WORLD.size - 1}
    return {"latencies_ms": latencies, "wrong": int(wrong), **air, **sent}


def cnn1_alone(case: Case, views: Path, seconds: float) -> dict[str, Any]:
    """Give the frames a second that this host's cores could do, one busy process on each."""
    count = np.zeros(1)
    cnn1 = _cnn1(case, views) if WORLD.rank < cores() else None
    wait(WORLD.Ibarrier())
    end = time.monotonic() + seconds
    while cnn1 and time.monotonic() < end:
        cnn1()
        count += 1
    time.sleep(max(0, end - time.monotonic()))
    wait(WORLD.Iallreduce(MPI.IN_PLACE, count))
    return {"frames_per_s": float(count[0]) / seconds / WORLD.size}


def _cnn1(case: Case, views: Path) -> Callable[[], object]:
    model = Model.load(Path(case.model))
    cnn1 = open_engine(case.engine, model, threads=1).cnn1()
    image = model.preprocessing.fit(ViewsFile(views).image(0, WORLD.rank))[None]
    for _ in range(3):
        cnn1(image)
    return lambda: cnn1(image)
