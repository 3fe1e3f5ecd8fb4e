"""The project's targets, each worked out from the stored results."""

from collections.abc import Iterator

import numpy as np

from benchmarks.rig_tables import rig_targets
from benchmarks.stored import Stored, Table, number, percent
from benchmarks.tables import medium_ratio

Target = tuple[str, float, str, float]  # what, the figure, and its bound


def headline(stored: Stored) -> Table:
    yield ["", "Accuracy, %", "Payload bytes", "Air bytes", "Mean latency, ms", "Faster by"]
    written = stored.timed("as written: mrvp-avg")
    for title, name in (
        ("The paper's fastest scheme, as written", "as written: mrvp-avg"),
        ("`esafs`, the default", "esafs"),
        ("`code`", "code"),
        ("`cascade`", "cascade"),
    ):
        row = stored.timed(name)
        right = "86.9 in the paper" if row is written else percent(stored.judged(name)["accuracy"])
        figures = (number(row[column]) for column in ("payload_bytes", "air_bytes", "mean_ms"))
        yield [title, right, *figures, f"{written['mean_ms'] / row['mean_ms']:.1f}x"]


def targets(stored: Stored) -> Table:
    yield ["Figure", "Measured", "Target", "Met"]
    groups = _accuracy, _speed, _costs, rig_targets
    for what, figure, side, bound in (target for group in groups for target in group(stored)):
        met = figure >= bound if side == "at least" else figure <= bound
        shown = f"{figure:.2f}" if abs(figure) < 100 else number(figure)
        yield [what, shown, f"{side} {bound:g}", "yes" if met else "**no**"]


def _accuracy(stored: Stored) -> Iterator[Target]:
    best = stored.row("accuracy", "best on validation")
    yield (
        f"Accuracy of `{best['scheme']}`, the best on validation, %",
        100 * best["accuracy"],
        "at least",
        91.5,
    )
    yield "Its mAP", 100 * best["map"], "at least", 87
    yield "Accuracy of `esafs`, %", 100 * stored.judged("esafs")["accuracy"], "at least", 89
    for name in "safs", "esafs":
        yield (
            f"`{name}` against `max`, points",
            stored.judged(name)["paired"]["points"],
            "at least",
            -0.7,
        )
    for name, bound in ("max", -0.3), ("vote", 0):
        yield (
            f"`code` against `{name}`, points",
            stored.judged(name)["code"]["points"],
            "at least",
            bound,
        )
    yield (
        "`cascade` against `code`, points",
        -stored.judged("cascade")["code"]["points"],
        "at least",
        -0.5,
    )
    sixes = [row for row in stored.rows("accuracy", table="subsets") if len(row["subset"]) == 6]
    worst = min(row["paired"]["points"] for row in sixes)
    yield (
        f"`code` with 6 views against 12, the worst of {len(sixes)} sets, points",
        worst,
        "at least",
        -1,
    )
    margin = stored.row("hidden", "code")["paired"]["low"]
    yield (
        "Hidden views: `code` against `vote`, low end of the interval, points",
        margin,
        "at least",
        0,
    )


def _speed(stored: Stored) -> Iterator[Target]:
    written, code, cascade = map(stored.timed, ("as written: mrvp-avg", "code", "cascade"))
    yield "`code`: payload bytes", code["payload_bytes"], "at most", 123
    yield (
        "`code`: times faster than `mrvp` as written, medians",
        written["median_ms"] / code["median_ms"],
        "at least",
        10,
    )
    yield (
        "`code`: median over the bare loop's",
        code["median_ms"] / stored.timed("bare loop")["median_ms"],
        "at most",
        1.25,
    )
    yield "`cascade`: views", cascade["views"], "at most", 3
    yield "`cascade`: air bytes", cascade["air_bytes"], "at most", 600
    yield (
        "`cascade`: times faster than `mrvp` as written, means",
        written["mean_ms"] / cascade["mean_ms"],
        "at least",
        20,
    )
    for name in "max", "esafs", "mrvp-avg":
        before, after = (
            stored.timed(f"{way}: {name}")["median_ms"] for way in ("as written", "AlexNet")
        )
        yield f"AlexNet `{name}`: times faster with the defaults", before / after, "at least", 3
    share = _round_by_round(stored, "code", "CNN1 alone", "round_frames_per_s")
    yield "Throughput of `code`, % of CNN1 alone", 100 * share, "at least", 70


def _costs(stored: Stored) -> Iterator[Target]:
    onnx, eager = (stored.row("node", name)["view_ms"] for name in ("onnx", "torch"))
    yield (
        f"One view in int8 ({number(onnx)} ms), % of eager torch",
        100 * onnx / eager,
        "at most",
        25,
    )
    runs = [row for row in stored.rows("node") if "peak_mb" in row]
    yield "A rank's peak memory, MB", max(row["peak_mb"] for row in runs), "at most", 120
    yield "A waiting rank, % of a core", 100 * max(row["core_share"] for row in runs), "at most", 5
    slower = _round_by_round(stored, "paced code, recorded", "paced code", "round_medians_ms")
    yield "Recording: % more latency", 100 * (slower - 1), "at most", 3
    slower = _round_by_round(stored, "code", "code, recorded", "round_frames_per_s")
    yield "Recording: % more time for an unpaced frame", 100 * (slower - 1), "at most", 3
    queued = max(row.get("overlapping", 0) for row in stored.rows("headline"))
    yield (
        "Frames due before the last was answered, in the worst case, %",
        100 * queued,
        "at most",
        5,
    )
    off = abs(stored.timed("as written: max")["communication"] / 792 - 1)
    yield "Test bed: AlexNet `max` communication, % off the paper's", 100 * off, "at most", 20
    off = max(abs(medium_ratio(row) - 1) for row in stored.rows("medium"))
    yield "Test bed: time on the medium, % off air bytes over rate", 100 * off, "at most", 25


def _round_by_round(stored: Stored, name: str, over: str, column: str) -> float:
    """Give the median ratio of neighbouring turns, which a drifting machine disturbs least."""
    turns = (stored.row("throughput", each)[column] for each in (name, over))
    return float(np.median(np.divide(next(turns), next(turns))))


ALL = {"headline": headline, "targets": targets}
