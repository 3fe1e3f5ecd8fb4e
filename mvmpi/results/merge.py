"""Bring the other ranks' shards into a run record."""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np

from mvmpi.files import whole
from mvmpi.results.record import RecordWriter, open_record
from mvmpi.results.shards import read_shard, shard_folder, shard_path
from mvmpi.results.tables import MESSAGE, Shard

BLOCK_ROWS = 1 << 20


def merge_shards(
    path: Path, complete: Collection[int] = (), copies: Sequence[Path] = ()
) -> tuple[int, list[int]]:
    """Move in this host's shards, and read any in `copies`. Give their number, and who has none."""
    with open_record(path) as old:
        settings, ranks = json.loads(old.attrs["settings"]), old["ranks"][:]
        found = {
            int(rank): shard
            for rank in ranks["rank"][ranks["shard"] == Shard.missing]
            for folder in (*copies, shard_folder())
            if (shard := folder / shard_path(settings["run"], rank).name).is_file()
        }
        for rank in found:
            ranks["shard"][rank] = Shard.whole if rank in complete else Shard.partial
        if found:
            with whole(path) as draft:
                names = (old[name].asstr()[:].tolist() for name in ("classes", "objects"))
                new = RecordWriter(draft, settings, next(names), next(names), ranks)
                _copy(old, new, list(found.values()))
                new.close(ranks)
    for rank in found:
        shard_path(settings["run"], rank).unlink(missing_ok=True)
    return len(found), ranks["rank"][ranks["shard"] == Shard.missing].tolist()


def _copy(old: h5py.File, new: RecordWriter, shards: list[Path]) -> None:
    for name in "frames", "spans":
        for rows in _blocks(old[name]):
            new.append({name: rows})
    far_ends = [np.zeros(0, MESSAGE)]
    for shard in map(read_shard, shards):
        new.append({"spans": shard["spans"]})
        far_ends.append(shard["messages"])
    far = np.concatenate(far_ends)
    far_keys, once = np.unique(_keys(far), return_index=True)
    far = far[once]
    for rows in _blocks(old["messages"]):
        _, mine, theirs = np.intersect1d(_keys(rows), far_keys, True, return_indices=True)
        for end in "sent", "received":
            rows[end][mine] = np.fmin(rows[end][mine], far[end][theirs])
        new.append({"messages": rows})


def _blocks(table: h5py.Dataset) -> Iterator[np.ndarray]:
    return (table[start : start + BLOCK_ROWS] for start in range(0, len(table), BLOCK_ROWS))


def _keys(messages: np.ndarray) -> np.ndarray:
    """A pair of ranks exchanges at most one message for each step of a frame."""
    frame, step, sender, receiver = (
        messages[name].astype(np.int64) for name in ("frame", "step", "sender", "receiver")
    )
    return frame << 28 | step << 24 | sender << 12 | receiver
