"""What each rank runs: all the cases of one comparison, in turn, round after round."""

import gc
import io
import json
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mvmpi import infer  # isort: skip  (first, for the environment that it sets)

import numpy as np

from benchmarks.bare import WORLD, cnn1_alone, gather_loop, wait
from benchmarks.case import Case
from benchmarks.estimate import estimate_ms
from benchmarks.jpeg import send_jpeg
from mvmpi.results.analysis import Analysis
from mvmpi.results.record import Record

FEWEST_FRAMES = 3


class Worker:
    def __init__(self, plan: dict[str, Any], scratch: Path) -> None:
        self._plan, self._views, self._record = plan, Path(plan["views"]), scratch / "run.h5"

    def run(self) -> None:
        cases, seconds = [Case(**each) for each in self._plan["cases"]], self._plan["seconds"]
        paces = [self._warm_up(case) for case in cases]
        for turn in range(self._plan["rounds"]):
            # Forwards, then backwards, so that a drift in the machine's speed favours none.
            for case, fps in list(zip(cases, paces, strict=True))[:: -1 if turn % 2 else 1]:
                if case.objects and turn != self._plan["rounds"] // 2:
                    continue
                frames = case.objects or max(FEWEST_FRAMES, round(seconds * fps))
                figures = self._time(case, frames, fps)
                if WORLD.rank == 0:
                    print(json.dumps({"name": case.name, "fps": fps, **figures}), flush=True)

    def _warm_up(self, case: Case) -> float:
        """Give a pace that leaves one frame in flight; when unpaced, about the pace reached."""
        if case.method == "cnn1":
            return 1.0
        if case.method in ("bare", "medium"):
            figures = gather_loop(case, self._views, 1, 10)
        else:
            # With no loss allowed, `cascade` asks every rank, which is its slowest frame.
            # Paced, so that the frame is timed from when all ranks begin, and not from p's turn.
            figures = self._infer(case, ["--limit=1", "--max-loss=0", "--fps=10"])
        slowest_s = np.array([figures.get("latencies_ms", [0])[0] / 1000])
        wait(WORLD.Ibcast(slowest_s))
        return 1 / float(1.5 * slowest_s[0] + 0.015 + case.pause_s if case.paced else slowest_s[0])

    def _time(self, case: Case, frames: int, fps: float) -> dict[str, Any]:
        if case.method == "cnn1":
            return cnn1_alone(case, self._views, self._plan["seconds"])
        if case.method in ("bare", "medium"):
            return gather_loop(case, self._views, frames, fps)
        options = [f"--limit={frames}", f"--repeat={1 if case.objects else frames}"]
        options += [f"--fps={fps}"] if case.paced else []
        options += [f"--record={self._record}", "--force"] if case.record else []
        figures = self._infer(case, options)
        if figures and case.record and case.paced:
            analysis = Analysis(Record.load(self._record))
            spans = analysis.record.spans
            figures |= analysis.breakdown_ms | {
                "messages": analysis.summary["messages"],
                "overlapping": analysis.overlapping,
                "compute_ms": 1000 * float(spans["cpu_s"].sum()) / len(analysis.frames),
                "estimate_ms": estimate_ms(analysis, self._plan["rate"], self._plan["slowdown"]),
            }
        return figures

    def _infer(self, case: Case, options: list[str]) -> dict[str, Any]:
        options = [*options, "--json", f"--views={self._views}", "--timeout=120"]
        for name in "model", "scheme", "engine", "wire", "transport":
            options += [f"--{name}={value}"] if (value := getattr(case, name)) else []
        with redirect_stdout(io.StringIO()) as output:
            if status := infer.main(options, send_jpeg if case.method == "jpeg" else None):
                sys.exit(status)
        gc.collect()
        wait(WORLD.Ibarrier())  # else this run could take the next one's first words
        if WORLD.rank:
            return {}
        *frames, last = map(json.loads, output.getvalue().splitlines())
        kept = "payload_bytes", "air_bytes", "air_packets", "views", "frames_per_s", "wire"
        return {name: last["summary"][name] for name in kept} | {
            "latencies_ms": [frame["latency_ms"] for frame in frames],
            "labels": [frame["label"] for frame in frames],
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Worker(json.loads(sys.argv[1]), Path(folder)).run()
