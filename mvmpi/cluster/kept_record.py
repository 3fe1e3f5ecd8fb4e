"""One run record across all the jobs of a supervised run, written where `mvmpi launch` runs."""

import base64
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mvmpi.cluster import remote
from mvmpi.cluster.rig import Rig
from mvmpi.console import note
from mvmpi.files import whole
from mvmpi.results.merge import merge_shards
from mvmpi.results.record import FLUSH_EVERY_S, RecordWriter
from mvmpi.results.shards import shard_path, sole_writer, trim_shard
from mvmpi.results.tables import GROWING, RANK, Shard, blank_ranks, unpack

MOST_FRAMES_IF_STOPPED = 5000  # more would keep a user who said stop waiting for the radio


class KeptRecord:
    """Takes in what each p relays."""

    def __init__(self, path: Path, rig: Rig, first: dict[str, Any]) -> None:
        about = first["about"]
        self._path, self._rig, self._run = path, rig, about["run"]
        self._ranks = blank_ranks(range(len(rig.seats)), rig.seats, about["root"])
        self._roots: list[int] = []
        self._followers: dict[int, set[int]] = {}  # of each job, by its first frame
        self._answered, self._flushed = 0, 0.0
        self._waiting = {name: bytearray() for name in GROWING}
        self._note_ranks(first)
        self._writing = ExitStack()
        self._writing.enter_context(sole_writer(self._run, path))
        self._writer = RecordWriter(path, about, first["classes"], first["objects"], self._ranks)

    def take(self, news: dict[str, Any]) -> None:
        if "about" in news:
            self._flush()
            self._waiting = {name: bytearray() for name in GROWING}
            self._roots.append(news["about"]["root"])
            self._followers[self._answered] = {*unpack(news["ranks"], RANK)["rank"]} - {
                self._roots[-1]
            }
        self._note_ranks(news)
        for tables in news.get("rows", ()):
            for name, text in tables.items():
                self._waiting[name] += base64.b64decode(text)
        if "result" in news:
            self._answered = news["result"]["frame"] + 1
        if time.monotonic() - self._flushed > FLUSH_EVERY_S:
            self._flush()

    def close(self, hosts: list[str], *, finished: bool) -> None:
        """Fetch the shards from the hosts that answer, and merge them."""
        with self._writing:
            try:
                self._flush()
                if finished or self._answered <= MOST_FRAMES_IF_STOPPED:
                    remote.on_each(self._fetch_shards, hosts)
                else:
                    note(
                        f"The other hosts keep their timings. See `mvmpi merge`, for {self._path}."
                    )
                for seat in range(len(self._ranks)) if self._roots[1:] else ():
                    self._drop_undone(seat)
                unbroken = finished and len(self._roots) == 1
                for root in self._roots:
                    own = Shard.whole if len({*self._roots}) == 1 else Shard.partial
                    self._ranks["shard"][root] = (
                        Shard.missing if shard_path(self._run, root).exists() else own
                    )
            finally:
                self._writer.close(self._ranks)
            reported = np.flatnonzero(np.isfinite(self._ranks["cpu_s"])).tolist()
            merge_shards(self._path, reported if unbroken else ())

    def _note_ranks(self, news: dict[str, Any]) -> None:
        if "ranks" in news:
            ranks, shards = unpack(news["ranks"], RANK), self._ranks["shard"].copy()
            self._ranks[ranks["rank"]] = ranks
            self._ranks["shard"] = shards

    def _flush(self) -> None:
        """Hold back the rows of unanswered frames, which the next job would do again."""
        self._flushed = time.monotonic()
        tables = {
            name: np.frombuffer(self._waiting[name], dtype) for name, dtype in GROWING.items()
        }
        done = {name: rows["frame"] < self._answered for name, rows in tables.items()}
        with _uninterrupted():
            self._waiting = {
                name: bytearray(rows[~done[name]].tobytes()) for name, rows in tables.items()
            }
            self._writer.append({name: rows[done[name]] for name, rows in tables.items()})

    def _drop_undone(self, seat: int) -> None:
        """A rank may have run ahead into frames that a later job then did without it."""
        if (path := shard_path(self._run, seat)).exists():
            took_part = np.array([seat in each for each in self._followers.values()])
            trim_shard(
                path, lambda frames: took_part[np.digitize(frames, list(self._followers)) - 1]
            )

    def _fetch_shards(self, host: str) -> None:
        seats = [seat for seat, each in enumerate(self._rig.seats) if each == host]
        if seats := [seat for seat in seats if not shard_path(self._run, seat).exists()]:
            request: dict[str, Any] = {"do": "shards", "run": self._run, "seats": seats}
            agent = remote.Agent(host, self._rig.agent, subprocess.DEVNULL, **request)
            while shard := agent.hear():
                with whole(shard_path(self._run, shard[0])) as draft:
                    draft.write_bytes(base64.b64decode(shard[1]))
                agent.tell("kept")
            agent.stop()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until a write is whole."""
    caught: list[int] = []
    usual = {
        number: signal.signal(number, lambda got, _: caught.append(got))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt
