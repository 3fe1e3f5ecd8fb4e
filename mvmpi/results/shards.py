"""Shards: the timings that ranks other than p keep on their own disks while frames run."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from mvmpi.console import note
from mvmpi.errors import UserError
from mvmpi.files import user_folder, whole
from mvmpi.results.tables import MESSAGE, SPAN

CAP_BYTES = 64 << 20
TABLES = {"messages": MESSAGE, "spans": SPAN}


def shard_folder() -> Path:
    return user_folder("state") / "shards"


def shard_path(run: str, rank: int) -> Path:
    return shard_folder() / f"{Path(run).name}-{rank}.shard"


@contextmanager
def sole_writer(run: str, record: Path) -> Iterator[None]:
    """Keep a merge from replacing a record, and deleting shards, that a run is still writing."""
    shard_folder().mkdir(parents=True, exist_ok=True)
    path = shard_folder() / f"{Path(run).name}.lock"
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UserError(f"{record} is still being written. Wait for its run to end.") from error
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


class ShardWriter:
    """Appends blocks: the number of messages and of spans, then those rows."""

    def __init__(self, run: str, rank: int, first_frame: int = 0) -> None:
        self.path = shard_path(run, rank)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.capped = False
        if first_frame:  # a restart does again the frames that p never answered
            trim_shard(self.path, lambda frames: frames < first_frame)

    def append(self, tables: dict[str, np.ndarray]) -> None:
        """A full disk, like the cap, ends the shard and not the run."""
        block = _block(tables)
        self.capped = self.capped or self.path.stat().st_size + len(block) > CAP_BYTES
        if not self.capped:
            try:
                with self.path.open("ab") as file:
                    file.write(block)
            except OSError as error:
                note(f"{self.path}: {error.strerror}. This rank's later timings are not kept.")
                self.capped = True


def trim_shard(path: Path, keep: Callable[[np.ndarray], np.ndarray]) -> None:
    kept = {name: rows[keep(rows["frame"])] for name, rows in read_shard(path).items()}
    with suppress(OSError), whole(path) as draft:
        draft.write_bytes(_block(kept))


def _block(tables: dict[str, np.ndarray]) -> bytes:
    counts = np.array([len(tables[name]) for name in TABLES], "<u4")
    return counts.tobytes() + b"".join(tables[name].tobytes() for name in TABLES)


def read_shard(path: Path) -> dict[str, np.ndarray]:
    """Read up to the first block that a crash cut short."""
    data, at = path.read_bytes(), 0
    blocks = {name: [np.empty(0, dtype)] for name, dtype in TABLES.items()}
    with suppress(ValueError):
        while at < len(data):
            counts = np.frombuffer(data, "<u4", len(TABLES), at)
            at += counts.nbytes
            for (name, dtype), count in zip(TABLES.items(), counts, strict=True):
                blocks[name].append(np.frombuffer(data, dtype, count, at))
                at += blocks[name][-1].nbytes
    return {name: np.concatenate(rows) for name, rows in blocks.items()}
