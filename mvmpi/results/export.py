"""A run record for other tools: a Chrome or Perfetto trace, and CSV tables."""

import csv
import json
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mvmpi.results.record import Record
from mvmpi.results.tables import Step, Work, label_names
from mvmpi.results.timeline import both_ends

BLOCK_ROWS = 1 << 16
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_trace(record: Record, path: Path) -> None:
    with path.open("w") as file:
        events, joint = _events(record), '{"traceEvents":['
        while block := list(islice(events, 1000)):  # a call for each would take twice as long
            file.write(joint + json.dumps(block)[1:-1] + "\n")
            joint = ","
        file.write("]}\n")


def _events(record: Record) -> Iterator[dict[str, Any]]:
    """Each rank is a process. Frames and messages overlap, so they are asynchronous slices."""
    works, steps = ([each.name for each in kinds] for kinds in (Work, Step))
    for rank, host in enumerate(record.hosts):
        name = f"rank {rank} on {host}"
        yield {"ph": "M", "name": "process_name", "pid": rank, "args": {"name": name}}
    for frame, rank, work, start, end in _rows(record.spans, "frame rank work start end"):
        extent = {"ts": _us(start), "dur": (round(1e7 * end) - round(1e7 * start)) / 10}
        place = {"pid": rank, "tid": rank}
        yield {"ph": "X", "name": works[work], **place, **extent, "args": {"frame": frame}}

    ids, labels = count(), label_names(record.classes)

    def overlapping(name: str, rank: int, *times: float, **args: Any) -> Iterator[dict[str, Any]]:
        event = {"name": name, "cat": "mvmpi", "id2": {"local": hex(next(ids))}, "pid": rank}
        yield {"ph": "b", **event, "tid": rank, "ts": _us(times[0]), "args": args}
        # Across two clocks, a quick message can seem to arrive before it left.
        yield {"ph": "e", **event, "tid": rank, "ts": _us(max(times))}

    for frame, place, label, *times in _rows(record.frames, "frame object label due answered"):
        about = {"object": record.objects[place], "label": labels[label]}
        yield from overlapping("frame", record.settings["root"], *times, frame=frame, **about)
    messages = record.messages.copy()
    messages["sent"], messages["received"] = both_ends(messages)
    for frame, step, sender, receiver, size, *times in _rows(
        messages, "frame step sender receiver bytes sent received"
    ):
        name = f"send {steps[step]}"
        yield from overlapping(name, sender, *times, frame=frame, to=receiver, bytes=size)


def _us(seconds: float) -> float:
    return round(1e7 * seconds) / 10


def _rows(table: np.ndarray, columns: str) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(table), BLOCK_ROWS):
        yield from table[start : start + BLOCK_ROWS][columns.split()].tolist()


def write_tables(record: Record, folder: Path) -> None:
    """Write a file for each table, with names in place of numbers that stand for them."""
    folder.mkdir()
    truths = _cells([*record.classes, ""])  # an unlabelled object's -1 takes the last
    labels = _cells(label_names(record.classes))
    names = {"object": _cells(record.objects), "label": labels, "truth": truths}

    def readable(rows: np.ndarray, column: str) -> list[Any]:
        values = rows[column]
        if column == "host":
            return _cells([host.decode(errors="replace") for host in values]).tolist()
        if column in names:
            return names[column][values].tolist()
        if kinds := h5py.check_enum_dtype(values.dtype):
            return np.array(sorted(kinds, key=kinds.get))[values].tolist()
        if values.dtype.kind == "f":
            return np.ma.masked_invalid(values.astype(float).round(7)).tolist()
        return values.tolist()

    for name in "frames", "messages", "spans", "ranks":
        table = getattr(record, name)
        # Excel needs the byte-order mark to read accents right.
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.writer(file)
            writer.writerow(table.dtype.names)
            for start in range(0, len(table), BLOCK_ROWS):
                rows = table[start : start + BLOCK_ROWS]
                writer.writerows(zip(*(readable(rows, c) for c in rows.dtype.names), strict=True))


def _cells(texts: Sequence[str]) -> np.ndarray:
    """A spreadsheet would run a name that begins like a formula."""
    return np.array([f"'{t}" if t.startswith(FORMULA_STARTS) else t for t in texts], object)
