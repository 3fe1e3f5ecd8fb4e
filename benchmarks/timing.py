"""The suites that measure time: which cases each puts side by side, and where."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.bench import Bench
from benchmarks.case import Case
from benchmarks.stored import Row
from benchmarks.work import Work
from mvmpi import bundled
from mvmpi.cluster.mpirun import INFER
from mvmpi.data.views_file import ViewsFile
from mvmpi.model import Model
from mvmpi.node.engines import open_engine

JPEG = Case("JPEG to p", "max", wire="f32", method="jpeg")
BARE = Case("bare loop", method="bare")
CASCADE = Case("cascade", "cascade", objects=150)
ONE_OF_EACH = [*(Case(name, name) for name in ("max", "esafs", "mrvp-avg", "code")), CASCADE]


def headline(bench: Bench, work: Work) -> list[Row]:
    """The paper as written, each step away from it, and the baselines."""
    alexnet = str(work["alexnet"])
    cases = [
        Case.as_written(f"as written: {scheme}", scheme, alexnet)
        for scheme in ("max", "safs", "esafs", "mrvp-avg")
    ]
    cases += [Case(f"AlexNet: {name}", name, alexnet) for name in ("max", "esafs", "mrvp-avg")]
    for name in "max", "safs", "esafs", "mrvp-avg":
        cases.append(Case(f"f32: {name}", name, wire="f32", transport="p2p"))
    cases.append(Case("int8 AlexNet, f32: mrvp-avg", "mrvp-avg", alexnet, "onnx", "f32", "p2p"))
    cases += [
        Case(name, name, objects=sys.maxsize if name == "cascade" else None)
        for name in Model.load(bundled.MODEL).schemes
    ]
    return replace(bench, views=work["mn40.h5"]).compare([*cases, BARE, JPEG])


def ranks(bench: Bench, work: Work) -> list[Row]:
    bench = replace(bench, views=work["ring48.h5"])
    counts = [n for n in (2, 4, 12, 24, 48) if not bench.hostfile or n <= bench.ranks]
    return [row for n in counts for row in replace(bench, ranks=n).compare([*ONE_OF_EACH, JPEG])]


def rates(bench: Bench, work: Work) -> list[Row]:
    bench = replace(bench, views=work["mn40.h5"], hostfile=None)
    choices = "250kbit", "1mbit", "4mbit", "20mbit", "100mbit"
    return [row for r in choices for row in replace(bench, rate=r).compare([*ONE_OF_EACH, JPEG])]


def medium(bench: Bench, work: Work) -> list[Row]:
    """Whether the link takes the time that its bytes and its rate imply."""
    cases = [
        Case(
            f"{size} {pause}",
            method="medium",
            message_bytes=size // (bench.ranks - 1),
            pause_s=pause,
        )
        for size in (1_001, 10_010, 100_001, 400_004)
        for pause in (0, 0.7)
    ]
    return bench.compare(cases)


def throughput(bench: Bench, work: Work) -> list[Row]:
    """Unpaced local ranks against CNN1 alone, and the cost of keeping a record."""
    cases = [
        Case("CNN1 alone", method="cnn1"),
        Case("code", paced=False, record=False),
        Case("code, recorded", paced=False),
        Case("paced code", record=False),
        Case("paced code, recorded"),
    ]
    return replace(bench, rate=None, rounds=3 * bench.rounds).compare(cases)


def node(bench: Bench, work: Work) -> list[Row]:
    """What one view costs, and a rank's memory and processor time in a run that mostly waits."""
    model = Model.load(bundled.MODEL)
    image = ViewsFile(bench.views).image(0, 0)[None]
    engines = {name: open_engine(name, model, threads=1).cnn1() for name in ("onnx", "torch")}
    times: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(10 * bench.rounds):
        for name, cnn1 in engines.items():
            times[name] += [_milliseconds(cnn1, image) for _ in range(10)]
    rows: list[Row] = [{"name": name, "view_ms": np.median(ms)} for name, ms in times.items()]

    # A slow link keeps p waiting for messages; in `cascade` the others wait to be asked.
    for scheme, rate, frames in ("esafs", None, 6), ("cascade", None, 6), ("max", "250kbit", 4):
        options = [f"--scheme={scheme}", f"--views={bench.views}", f"--limit={frames}", "--fps=1"]
        *_, last = replace(bench, rate=rate, hostfile=None).run([*INFER, *options, "--json"])
        summary = last["summary"]
        core_share = max(summary["cpu_s"]) * summary["frames_per_s"] / frames
        used = {"peak_mb": max(summary["peak_mb"]), "core_share": core_share}
        rows.append({"name": scheme, "rate": rate, **used})
    return rows


def _milliseconds(function: Callable[[np.ndarray], object], image: np.ndarray) -> float:
    start = time.perf_counter()
    function(image)
    return 1000 * (time.perf_counter() - start)


def quick(bench: Bench, work: Work) -> list[Row]:
    """A few frames of every method, to show that the harness works."""
    cases = [
        Case("esafs", "esafs", wire="f32", transport="p2p"),
        Case("cascade", "cascade"),
        Case("unpaced code", paced=False, record=False),
        Case("CNN1 alone", method="cnn1"),
    ]
    return replace(bench, ranks=4, rounds=1, seconds=0.3).compare([*cases, BARE, JPEG])
