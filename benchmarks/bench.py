"""Time cases side by side on real ranks, and check every answer."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks.case import Case
from benchmarks.judge import Judge
from benchmarks.stored import Row
from mvmpi.cluster.mpirun import installed_mpi, local_ranks
from mvmpi.cluster.testbed.outside import bits_per_second, run_on_testbed
from mvmpi.console import note
from mvmpi.errors import UserError
from mvmpi.model import Model
from mvmpi.node.role import Choices
from mvmpi.parallel import cores

MOST_OVERLAPPING = 0.05


@dataclass(frozen=True)
class Bench:
    """Ranks run on the test bed, or on the hosts of `hostfile`, or with no `rate` right here."""

    views: Path
    rounds: int
    seconds: float  # for each case in each round
    slowdown: float
    ranks: int = 12
    rate: str | None = "4mbit"
    hostfile: Path | None = None
    watts: float | None = None

    @property
    def place(self) -> str:
        return "local" if not self.rate else "cluster" if self.hostfile else "test bed"

    def compare(self, cases: Sequence[Case]) -> list[Row]:
        rate = f" at {self.rate}" if self.rate else ""
        note(f"{self.ranks} ranks, {self.place}{rate}: {'; '.join(case.name for case in cases)}")
        plan = {
            "cases": [asdict(case) for case in cases],
            "views": str(self.views),
            "rounds": self.rounds,
            "seconds": self.seconds,
            "rate": bits_per_second(self.rate) if self.rate else np.inf,
            "slowdown": self.slowdown,
        }
        turns = self.run([sys.executable, "-m", "benchmarks.worker", json.dumps(plan)])
        # When a host is lost, mpirun ends the job and still exits with 0.
        if len(turns) != sum(1 if case.objects else self.rounds for case in cases):
            raise UserError("the ranks ended before their last turn. Check that every host is up.")
        return [self._row(case, [t for t in turns if t["name"] == case.name]) for case in cases]

    def run(self, command: list[str]) -> list[Row]:
        """Run a command on every rank, and give the JSON lines that it printed."""
        with tempfile.TemporaryFile("w+") as output:
            if self.place == "test bed":
                status = run_on_testbed(self.ranks, str(self.rate), command, output)
            else:
                remote = [
                    *installed_mpi().mpirun(),
                    "--hostfile",
                    str(self.hostfile),
                    "-np",
                    str(self.ranks),
                ]
                launch = remote if self.rate else local_ranks(self.ranks)
                status = subprocess.call(launch + command, stdin=subprocess.DEVNULL, stdout=output)
            if status:
                raise UserError(f"the ranks ended with status {status}; their message is above.")
            output.seek(0)
            return [json.loads(line) for line in output]

    def _row(self, case: Case, turns: list[Row]) -> Row:
        backbone = Model.load(Path(case.model)).backbone.name
        row: Row = asdict(case) | {"model": backbone, "place": self.place, "ranks": self.ranks}
        row |= {
            "rate": self.rate,
            "ranks_per_core": None if self.hostfile else self.ranks / cores(),
        }
        self._check(case, turns)
        for name, value in turns[0].items():
            if isinstance(value, int | float):
                row[name] = float(np.mean([turn[name] for turn in turns]))
            elif not isinstance(value, list):
                row[name] = value
        if row.get("overlapping", 0) > MOST_OVERLAPPING:
            note(f"'{case.name}': {row['overlapping']:.0%} of frames overlapped.")
        if "frames_per_s" in row:
            row["round_frames_per_s"] = [turn["frames_per_s"] for turn in turns]
        if "latencies_ms" in turns[0]:
            latencies = np.concatenate([turn["latencies_ms"] for turn in turns])
            row |= {"frames": len(latencies), "mean_ms": latencies.mean()}
            row |= {"median_ms": np.median(latencies), "p99_ms": np.percentile(latencies, 99)}
            row["round_medians_ms"] = [np.median(turn["latencies_ms"]) for turn in turns]
        return row

    def _check(self, case: Case, turns: list[Row]) -> None:
        wrong = sum(turn.pop("wrong", 0) for turn in turns)
        if "labels" in turns[0]:
            frames, jpeg = len(turns[0]["labels"]), case.method == "jpeg"
            judge = Judge(Path(case.model), self.views, case.engine, self.ranks, frames, jpeg=jpeg)
            labels = judge.outcome(Choices(case.scheme, wire=case.wire)).labels
            expected = np.resize([judge.model.classes[label] for label in labels], frames)
            wrong = sum(np.sum(expected != turn["labels"]) for turn in turns)
        if wrong:
            raise UserError(f"'{case.name}' gave {wrong} wrong answers, so its times mean nothing.")
