"""The suites on failures: stalled, killed and cut-off ranks, lost hosts, and very long runs."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.judge import Judge, paired
from benchmarks.saboteur import Act
from benchmarks.stored import Row
from benchmarks.work import Work
from mvmpi import bundled
from mvmpi.cluster.mpirun import INFER, local_ranks
from mvmpi.cluster.testbed.outside import run_on_testbed
from mvmpi.errors import UserError
from mvmpi.evaluation import ObjectMaps
from mvmpi.node.role import Choices
from mvmpi.parallel import on_all_cores
from mvmpi.results.record import Record

ONE_FOR_EACH_PROTOCOL = "code", "esafs", "mrvp-avg", "cascade"
FPS, PHASE = 5, 100
VICTIMS = {"stop": [4, 5, 10], "cut": [2, 7, 8], "lossy": list(range(12)), "kill": [3, 4, 9]}
CURES = {"stop": "resume", "lossy": "mend"}
# A kill has no cure, and after a cut TCP may wait as long again before it tries the link.
LAUNCHES = ("stop", "lossy", "kill"), ("cut",)
HEALING = 15
SOAK_FRAMES, SOAK_SETTLED = 200_000, 5_000
TINY = Path(__file__).parent.parent / "tests/fixtures/v1"


def sabotage(hosts: int, options: Sequence[object], acts: Sequence[Act]) -> tuple[list[Row], Row]:
    """Give the frames and the summary of a run on the test bed, launched over ssh."""
    plan = {"launch": ["--", "--json", *map(str, options)], "acts": acts}
    command = [sys.executable, "-m", "benchmarks.saboteur", json.dumps(plan)]
    with tempfile.TemporaryFile("w+") as output:
        if run_on_testbed(hosts, "4mbit", command, output, ssh=True):
            raise UserError("the run did not finish; its message is above.")
        output.seek(0)
        *frames, last = map(json.loads, output)
    return frames, last["summary"]


def only(maps: np.ndarray, views: Collection[int]) -> ObjectMaps:
    return [each if view in views else None for view, each in enumerate(maps)]


def wrong_answers(judge: Judge, scheme: str, frames: Sequence[Row]) -> int:
    """Count the answers that are not what `eval` gives for the views that they name."""
    trial, wrong = judge.trial(Choices("code" if scheme == "cascade" else scheme)), 0
    for frame in frames:
        if not frame.get("failed"):
            ranks = [judge.views.index(view) for view in frame["views"]]
            answer = trial.classify(only(judge.maps[frame["frame"] % len(judge.maps)], ranks))
            wrong += judge.model.classes[answer.label] != frame["label"]
            wrong += abs(answer.confidence - frame["confidence"]) > 1e-3
    return wrong


def faults(bench: Bench, work: Work) -> list[Row]:
    views = work["mn40.h5"]
    judge, bench = Judge(bundled.MODEL, views), replace(bench, hostfile=None)
    rows = []
    for scheme in ONE_FOR_EACH_PROTOCOL:
        options = [f"--views={views}", f"--scheme={scheme}", f"--fps={FPS}"]
        *_, healthy = bench.run([*INFER, *options, "--limit=15", "--json"])
        deadline = max(50, int(3 * healthy["summary"]["latency_ms_p50"]))
        for launch in LAUNCHES:
            starts = {fault: 5 + turn * (PHASE + HEALING) for turn, fault in enumerate(launch)}
            limits = f"--deadline={deadline}", f"--limit={max(starts.values()) + PHASE}"
            frames, summary = sabotage(12, [*options, *limits], _acts(starts))
            if summary["restarts"]:
                raise UserError(f"{scheme} was restarted, which undid the faults being measured.")
            for fault, start in starts.items():
                well = {*range(12)} - {*(() if fault == "lossy" else VICTIMS[fault])}
                row = _phase(judge, scheme, frames[start : start + PHASE], well)
                rows.append({"name": scheme, "fault": fault, "deadline_ms": deadline, **row})
    return rows


def _acts(starts: dict[str, int]) -> list[Act]:
    acts: list[Act] = []
    for fault, start in starts.items():
        hosts = [f"pi{view + 1}" for view in VICTIMS[fault]]
        acts.append((start - 1, fault, hosts))
        acts += [(start + PHASE - 1, CURES[fault], hosts)] if fault in CURES else []
    return acts


def _phase(judge: Judge, scheme: str, frames: list[Row], healthy: set[int]) -> Row:
    trial = judge.trial(Choices(scheme))
    wanted = [{*trial.classify(only(judge.maps[each["frame"]], healthy)).ranks} for each in frames]
    used = sum(len(ranks & {*each["views"]}) for ranks, each in zip(wanted, frames, strict=True))
    row = {
        "answered": float(np.mean([not each.get("failed") for each in frames])),
        "of_wanted_views": used / sum(map(len, wanted)),
        "p99_ms": np.percentile([each["latency_ms"] for each in frames], 99),
        "wrong": wrong_answers(judge, scheme, frames),
    }
    if scheme == "code":
        # A hundred frames cannot show one point, so replay their losses over every test object.
        replayed = (
            only(maps, frames[n % len(frames)]["views"]) for n, maps in enumerate(judge.maps)
        )
        harmed, whole = judge.trial(Choices(scheme)).run(replayed), judge.outcome(Choices(scheme))
        row["paired"] = paired(harmed.right(judge.truths), whole.right(judge.truths))
    return row


def restarts(bench: Bench, work: Work) -> list[Row]:
    """A camera's host crashes and comes back; then p's host loses its power."""
    acts: list[Act] = [(10, "crash", ["pi7"]), (20, "boot", ["pi7"]), (70, "cut", ["pi2"])]
    rows, judge = [], Judge(bundled.MODEL, bundled.OBJECTS)
    for scheme in ONE_FOR_EACH_PROTOCOL:
        with tempfile.TemporaryDirectory() as folder:
            options = f"--scheme={scheme} --fps={FPS} --deadline=100 --repeat=3 --limit=80 --root=1"
            record = Path(folder, "run.h5")
            frames, summary = sabotage(12, [*options.split(), f"--record={record}"], acts)
            recorded = Record.load(record).frames["frame"].tolist()
        gaps = np.diff([each["came"] for each in frames])
        expected = [
            judge.model.classes[label] for label in judge.outcome(Choices(scheme, root=1)).labels
        ]
        rows.append(
            {
                "name": scheme,
                "restarts": summary["restarts"],
                "host_lost_s": gaps[10:20].max(),
                "host_back_s": gaps[20:70].max(),
                "p_lost_s": gaps[70:].max(),
                "each_frame_once": [each["frame"] for each in frames] == recorded == [*range(80)],
                "as_with_all_views": np.mean(
                    [each["label"] for each in frames] == np.resize(expected, 80)
                ),
            }
        )
    return rows


def soak(bench: Bench, work: Work) -> list[Row]:
    return list(on_all_cores(memory_growth, ONE_FOR_EACH_PROTOCOL))


def memory_growth(scheme: str, frames: int = SOAK_FRAMES, settled: int = SOAK_SETTLED) -> Row:
    """Local ranks and a tiny model, so that the runtime is all that can grow."""
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--model={TINY}/model", f"--views={TINY}/views.h5", f"--scheme={scheme}"]
        options += [f"--record={folder}/run.h5", f"--repeat={frames}", f"--limit={frames}"]
        command = [*local_ranks(2), *INFER, *options, "--deadline=1000", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as mpirun:
            at = settled, frames - 2000
            before, after = (
                _memory_mb(mpirun.pid) for line, _ in enumerate(mpirun.stdout or ()) if line in at
            )
    if mpirun.returncode or len(after) != 3:
        raise UserError(f"the long run of {scheme} did not finish; its message is above.")
    growth = ((after - before)[:, 0] / before[:, 1]).max()
    return {"name": scheme, "frames": frames, "peak_mb": after[:, 1].max(), "growth": growth}


def _memory_mb(mpirun: int) -> np.ndarray:
    """Give mpirun's and each rank's own memory, and all that is resident.

    Growth is judged by the first, since the system may take back pages of files at any time.
    """
    tasks = Path(f"/proc/{mpirun}/task").glob("*/children")
    pids = [mpirun, *sorted(pid for task in tasks for pid in task.read_text().split())]
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
    kinds = "RssAnon:", "VmRSS:"
    return np.array([[int(s.split(kind)[1].split()[0]) / 1000 for kind in kinds] for s in statuses])
