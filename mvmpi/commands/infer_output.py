"""What p prints: JSON Lines for programs, or a bar, the answers and a table for people."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mvmpi.console import note, print_table, progress_bar
from mvmpi.node.job import BREAKDOWN_FRAMES, Job, Result
from mvmpi.results.descriptors import Descriptors


def show_run(job: Job, *, as_json: bool, descriptors: Path | None) -> None:
    if job.settings.choices.boost != 1 and job.role.entry.protocol != "select":
        note(f"--boost changes nothing in {job.settings.choices.scheme}.")
    results = job.results()
    if descriptors:
        results = _keeping_descriptors(job, results, descriptors)
    if as_json:
        for result in results:
            print(json.dumps(_as_json(result)), flush=True)
        print(json.dumps({"summary": job.finish()}), flush=True)
        return
    with progress_bar("Classifying", total=job.inputs.frames) as show:
        for result in results:
            print(_as_line(result), flush=True)
            show(result.frame + 1, f"{result.frame + 1:,} frames")
    _print_summary(job, job.finish())


def _as_json(result: Result) -> dict[str, Any]:
    return {
        "frame": result.frame,
        "object": result.object,
        "label": result.label,
        "confidence": round(result.answer.confidence, 5),
        "views": result.views,
        "latency_ms": round(result.latency_ms, 3),
        "payload_bytes": result.payload_bytes,
    }


def _as_line(result: Result) -> str:
    line = f"{result.frame:5}  {result.object:24} {result.label:14} {result.answer.confidence:4.0%}"
    wrong = f"  wrong: it is {result.truth}" if result.truth not in (None, result.label) else ""
    return f"{line} {result.latency_ms:8.1f} ms{wrong}"


def _print_summary(job: Job, summary: dict[str, Any]) -> None:
    accuracy, frames = summary["accuracy"], summary["frames"]
    rows = [
        ("Frames", f"{frames:,} at {summary['frames_per_s']:,.1f} a second"),
        ("Accuracy", "no labels" if accuracy is None else f"{accuracy:.2%}"),
        ("Views a frame", f"{summary['views']:.3g}"),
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
    crowding = job.ranks["ranks_per_core"].max()
    print_table([summary["scheme"], f"{job.crew.size} ranks, {crowding:.2g} a core"], rows)
    if not job.settings.fps:
        note("Frames overlapped, so this run measures throughput. For latency, give --fps.")


def _keeping_descriptors(job: Job, results: Iterator[Result], path: Path) -> Iterator[Result]:
    objects, labels = [], []
    vectors = np.empty((len(job.inputs.objects), job.role.entry.descriptor_length), np.float32)
    for result in results:
        if result.frame < len(vectors):
            objects.append(result.object)
            labels.append(result.label)
            vectors[result.frame] = result.answer.descriptor
        yield result
    network = job.role.entry.network
    weights = job.inputs.model.files[f"{network}.safetensors"]
    Descriptors(f"{network} {weights[:12]}", objects, labels, vectors).save(path)
