"""What p prints: JSON Lines for programs, or a bar, the answers and a table for people."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from mvmpi.console import counted, note, print_table, progress_bar
from mvmpi.errors import UserError
from mvmpi.results.answers import Result
from mvmpi.results.breakdown import BREAKDOWN_FRAMES
from mvmpi.results.descriptors import Descriptors

Facts = dict[str, Any]


def show_run(
    about: Facts,
    results: Iterator[Result],
    finish: Callable[[], Facts],
    *,
    as_json: bool,
    descriptors: Path | None,
) -> None:
    if about["boost"] != 1 and about["protocol"] != "select":
        note(f"--boost changes nothing in {about['scheme']}.")
    if descriptors:
        results = _keeping_descriptors(about, results, descriptors)
    if as_json:
        for result in results:
            print(json.dumps(_as_json(result)), flush=True)
        print(json.dumps({"summary": (summary := finish())}), flush=True)
    else:
        with progress_bar("Classifying", total=about["frames"]) as show:
            for result in results:
                print(_as_line(result), flush=True)
                show(result.frame + 1, f"{result.frame + 1:,} frames")
        _print_summary(about, summary := finish())
    if summary["failed"] == summary["frames"]:
        raise UserError("no frame got an answer. Check the views, or raise --deadline.")


def _as_json(result: Result) -> Facts:
    line = {
        "frame": result.frame,
        "object": result.object,
        "label": result.label,
        "confidence": round(result.confidence, 5),
        "views": result.views,
        "latency_ms": round(result.latency_ms, 3),
        "payload_bytes": result.payload_bytes,
    }
    if result.object is None:
        due = datetime.fromtimestamp(result.time, UTC).isoformat(timespec="milliseconds")
        line |= {"time": due, "skew_ms": result.skew_ms}
    return line | {"failed": True} if result.failed else line


def _as_line(result: Result) -> str:
    seen = (
        result.object
        or f"{datetime.fromtimestamp(result.time):%X}, {counted(len(result.views), 'view')}"
    )
    if result.failed:
        return f"{result.frame:5}  {seen:24} failed: no view came in time"
    line = f"{result.frame:5}  {seen:24} {result.label:14} {result.confidence:4.0%}"
    wrong = f"  wrong: it is {result.truth}" if result.truth not in (None, result.label) else ""
    return f"{line} {result.latency_ms:8.1f} ms{wrong}"


def _print_summary(about: Facts, summary: Facts) -> None:
    accuracy, frames = summary["accuracy"], summary["frames"]
    rows = [
        ("Frames", f"{frames:,} at {summary['frames_per_s']:,.1f} a second"),
        *([("Failed", f"{summary['failed']:,}")] if about["deadline"] or summary["failed"] else []),
        ("Accuracy", "no labels" if accuracy is None else f"{accuracy:.2%}"),
        ("Views a frame", f"{summary['views']:.3g}"),
        *([("Skew, mean", f"{summary['skew_ms_mean']:.0f} ms")] if about["live"] else []),
        ("Payload a frame", f"{summary['payload_bytes']:,.0f} bytes ({summary['wire']})"),
    ]
    if summary["air_bytes"] is not None:
        air = f"{summary['air_bytes']:,.0f} bytes in {summary['air_packets']:,.1f} packets"
        rows.append(("On the air a frame", air))
    parts = summary["breakdown_ms"]
    rows += [
        ("Latency, median", f"{summary['latency_ms_p50']:.2f} ms"),
        ("Latency, 99th percentile", f"{summary['latency_ms_p99']:.2f} ms"),
        (f"Latency, mean of last {min(frames, BREAKDOWN_FRAMES)}", f"{sum(parts.values()):.2f} ms"),
        *((f"  {part}", f"{ms:.2f} ms") for part, ms in parts.items()),
    ]
    crowding = f"{counted(about['ranks'], 'rank')}, {about['ranks_per_core']:.2g} a core"
    print_table([summary["scheme"], crowding], rows)
    if not about["fps"]:
        note("Frames were not paced, so this run measures throughput. For latency, give --fps.")


def _keeping_descriptors(about: Facts, results: Iterator[Result], path: Path) -> Iterator[Result]:
    objects, labels, vectors = [], [], []
    for result in results:
        if result.frame < about["objects"] and result.descriptor:
            objects.append(str(result.object))
            labels.append(str(result.label))
            vectors.append(np.array(result.descriptor, np.float32))
        yield result
    Descriptors(about["space"], objects, labels, np.array(vectors, ndmin=2)).save(path)
