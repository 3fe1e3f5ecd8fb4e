"""Keeping the run record: p writes it, and the others' shards join it once the frames are over."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from mvmpi.node.crew import Crew
from mvmpi.node.settings import Settings
from mvmpi.node.transfer import receive_file, send_file
from mvmpi.results.merge import merge_shards
from mvmpi.results.record import RecordWriter
from mvmpi.results.shards import ShardWriter, shard_path, sole_writer


class Recorder:
    """Does nothing without --record. Under `mvmpi launch`, which keeps the record, only shards."""

    def __init__(self, crew: Crew, settings: Settings, run: str) -> None:
        self._crew, self._settings, self._run = crew, settings, run
        self._path = None if settings.stint else settings.record
        self.sink: RecordWriter | ShardWriter | None = None
        self._writing = ExitStack()

    def open_shard(self) -> None:
        crew, stint = self._crew, self._settings.stint
        if self._settings.record and not crew.leads:
            self.sink = ShardWriter(
                self._run, crew.seats[crew.rank], stint.first_frame if stint else 0
            )

    def open_record(
        self, about: dict[str, Any], classes: Sequence[str], names: Sequence[str], ranks: np.ndarray
    ) -> None:
        if self._path and self._crew.leads:
            self._writing.enter_context(sole_writer(self._run, self._path))
            self.sink = RecordWriter(self._path, about, classes, names, ranks)

    @property
    def capped(self) -> bool:
        return isinstance(self.sink, ShardWriter) and self.sink.capped

    def close(self, ranks: np.ndarray) -> None:
        sink, self.sink = self.sink, None
        if isinstance(sink, RecordWriter):
            sink.close(ranks)

    def complete(self, ranks: np.ndarray, capped: dict[int, bool]) -> None:
        """Bring the shards of the ranks in `capped` to p's own folder, and merge them there."""
        crew = self._crew
        self.close(ranks)
        if not self._path:
            return
        if not crew.leads:
            if crew.receive(crew.lead):
                send_file(crew, crew.lead, path := shard_path(self._run, crew.rank))
                crew.receive(crew.lead)
                path.unlink()
            return
        for rank in capped:
            # On p's host, or a shared disk, the shard is here already.
            wanted = not shard_path(self._run, rank).exists()
            crew.send(rank, b"send it" if wanted else b"")
            if wanted:
                receive_file(crew, rank, shard_path(self._run, rank))
                crew.send(rank, b"")
        crew.sending()
        merge_shards(self._path, [rank for rank in capped if not capped[rank]])
        self._writing.close()
