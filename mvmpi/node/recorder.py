"""Keeping the run record: p writes it, and the others' shards join it once the frames are over."""

from contextlib import ExitStack
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from mvmpi import __version__
from mvmpi.node.crew import Crew
from mvmpi.node.role import Role
from mvmpi.node.settings import Inputs
from mvmpi.results.merge import merge_shards
from mvmpi.results.record import RecordWriter
from mvmpi.results.shards import ShardWriter, shard_folder, shard_name, sole_writer

PIECE_BYTES = 32 << 10  # crosses the slowest link well within any sensible timeout


class Recorder:
    """Does nothing when `path` is None."""

    def __init__(self, crew: Crew, path: Path | None, run: str) -> None:
        self._crew, self._path, self._run = crew, path, run
        self.sink: RecordWriter | ShardWriter | None = None
        self._writing = ExitStack()

    def open_shard(self) -> None:
        if self._path and not self._crew.leads:
            self.sink = ShardWriter(self._run, self._crew.rank)

    def open_record(self, inputs: Inputs, role: Role, ranks: np.ndarray) -> None:
        if not self._path or not self._crew.leads:
            return
        settings = inputs.settings
        description = {
            "run": self._run,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "mvmpi": __version__,
            "model": inputs.model.digest,
            "backbone": inputs.model.backbone.name,
            **asdict(settings.choices),
            "wire": role.wire_label,
            "protocol": role.entry.protocol,
            "engine": settings.engine,
            "transport": settings.transport,
            "fps": settings.fps,
            "frames": inputs.frames,
        }
        names = [inputs.views.names[index] for index in inputs.objects]
        self._writing.enter_context(sole_writer(self._run, self._path))
        self.sink = RecordWriter(self._path, description, inputs.model.classes, names, ranks)

    def close(self, ranks: np.ndarray) -> None:
        sink, self.sink = self.sink, None
        if isinstance(sink, RecordWriter):
            sink.close(ranks)

    def complete(self, ranks: np.ndarray) -> None:
        """Bring every shard to p's own folder of shards, and merge them from there."""
        crew, sink = self._crew, self.sink
        self.close(ranks)
        if isinstance(sink, ShardWriter):
            crew.collect([sink.path.stat().st_size, sink.capped])
            self._hand_in(sink.path)
        elif self._path:
            shards = crew.collect(None)
            for rank in crew.followers:
                self._fetch(rank, size=shards[rank][0])
            crew.flush()
            complete = [rank for rank in crew.followers if not shards[rank][1]]
            merged, _ = merge_shards(self._path, [shard_folder()], complete)
            for path in merged:
                path.unlink()
            self._writing.close()

    def _fetch(self, rank: int, size: int) -> None:
        path = shard_folder() / shard_name(self._run, rank)
        # On p's host, or a shared disk, the shard is here already.
        here = path.exists()
        if not here:
            with path.open("wb") as file:
                while file.tell() < size:
                    self._crew.send(rank, b"more")
                    file.write(self._crew.receive(rank))
        self._crew.send(rank, b"keep" if here else b"remove")

    def _hand_in(self, path: Path) -> None:
        crew = self._crew
        with path.open("rb") as file:
            while (request := crew.receive(crew.lead)) == b"more":
                crew.send(crew.lead, file.read(PIECE_BYTES))
        if request == b"remove":
            path.unlink()
