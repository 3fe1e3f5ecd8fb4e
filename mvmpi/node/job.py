"""One rank's run, from agreeing with the others to handing in its timings."""

import json
import time
import uuid
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvmpi.data.views import UNLABELLED
from mvmpi.errors import UserError
from mvmpi.node import host
from mvmpi.node.clock import Clock
from mvmpi.node.crew import Crew
from mvmpi.node.engines import open_engine
from mvmpi.node.feed import Feed
from mvmpi.node.loop import Frame, FrameLoop
from mvmpi.node.mpi_link import MpiLink
from mvmpi.node.protocols import PROTOCOLS, Protocol
from mvmpi.node.recorder import Recorder
from mvmpi.node.role import Answer, Role
from mvmpi.node.settings import Inputs, Settings
from mvmpi.node.trace import Trace
from mvmpi.results.breakdown import latency_breakdown
from mvmpi.results.metrics import air_traffic, run_summary
from mvmpi.results.tables import FRAME, RANK, SPAN, Shard, Work

SETTLE_S = 0.1  # for the last acknowledgements of the set-up to leave the air
BREAKDOWN_FRAMES = 50


@dataclass(slots=True)
class Result:
    frame: int
    object: str
    label: str
    truth: str | None
    views: list[int]
    latency_ms: float
    payload_bytes: int
    answer: Answer


class Job:
    """Every rank makes one, runs through `results`, then calls `finish`."""

    def __init__(self, crew: Crew, settings: Settings, protocol: Protocol | None = None) -> None:
        self.crew = crew
        self.trace = Trace(crew.rank)
        self.inputs = inputs = crew.together(lambda: Inputs(settings, crew.size))
        self.settings = inputs.settings
        fingerprints = crew.collect(inputs.fingerprint())
        crew.together(lambda: self._check_alike(fingerprints))
        crew.lead = self.settings.choices.root

        self.ranks = self._describe_ranks(crew.tell(crew.collect(host.claim_cores())))
        view, fit = inputs.view_of_rank[crew.rank], inputs.model.preprocessing
        self._feed = Feed(inputs.views, view, inputs.objects, inputs.frames, fit)
        self.role = crew.together(self._load_role)
        self._offsets = crew.measure_offsets()
        self._note_offsets()
        run = crew.tell(uuid.uuid4().hex)
        self.recorder = Recorder(crew, self.settings.record, run)
        # p's turn is last, so that a run which cannot begin replaces no record.
        crew.together(self.recorder.open_shard)
        crew.together(lambda: self.recorder.open_record(inputs, self.role, self.ranks))
        self.trace.sink = self.recorder.sink

        collective = self.settings.transport == "collective"
        self._link = MpiLink(crew, crew.lead, self.trace, collective=collective)
        protocol = protocol or PROTOCOLS[self.role.entry.protocol]
        self.loop = FrameLoop(
            self.role, protocol, self._feed, self._link, crew, self.trace, self.settings.fps
        )
        self._latencies = array("f")
        self._recent_frames: list[tuple[Any, ...]] = []
        self._totals: Counter[str] = Counter()
        self._ended = 0.0

    def results(self) -> Iterator[Result]:
        """Run the frames. p gets a result for each, and the other ranks get none."""
        self._start_together()
        meter = host.Meter()
        for frame in self.loop.run():
            if self.crew.leads:
                yield self._result(frame)
        self._used = meter.read()
        if self.crew.leads:
            self._link.announce(self.inputs.frames)

    def finish(self) -> dict[str, Any]:
        """Hand in timings and complete the record. p gets the summary."""
        crew, frames = self.crew, self.inputs.frames
        self._link.close()
        self.trace.flush()
        recent = [span for span in self.trace.recent_spans if span[0] >= frames - BREAKDOWN_FRAMES]
        reports = crew.collect({"used": self._used, "spans": recent})
        for rank, report in enumerate(reports):
            for name, value in report["used"].items():
                self.ranks[name][rank] = value
        if self.settings.record:
            later = crew.measure_offsets()
            self._offsets = [a.covering(b) for a, b in zip(self._offsets, later, strict=True)]
            self._note_offsets()
            self.recorder.complete(self.ranks)
        crew.flush()
        if not crew.leads:
            return {}
        spans = np.array([tuple(span) for report in reports for span in report["spans"]], SPAN)
        parts = latency_breakdown(np.array(self._recent_frames, FRAME), spans)
        totals, fps = self._totals, self.settings.fps
        return {
            **run_summary(
                self._latencies,
                totals["bytes"],
                totals["right"],
                totals["labelled"],
                self._ended,
                fps,
            ),
            "scheme": self.settings.choices.scheme,
            "wire": self.role.wire_label,
            "views": totals["views"] / frames,
            **air_traffic(self.ranks, frames),
            "breakdown_ms": {part: 1000 * float(times.mean()) for part, times in parts.items()},
            "cpu_s": self.ranks["cpu_s"].round(4).tolist(),
            "peak_mb": self.ranks["peak_mb"].round(1).tolist(),
        }

    def break_off(self) -> None:
        """Leave on disk what there is of a run that will not finish."""
        if self.recorder.sink:
            self.trace.flush()
            self.recorder.close(self.ranks)

    def _check_alike(self, fingerprints: list[dict[str, Any]]) -> None:
        for name in fingerprints[0] if fingerprints else ():
            values = [json.dumps(fingerprint.get(name)) for fingerprint in fingerprints]
            ((usual, _),) = Counter(values).most_common(1)
            if odd := [rank for rank, value in enumerate(values) if value != usual]:
                raise UserError(
                    f"the ranks disagree on the {name}: {self.crew.name(*odd)} has "
                    f"{values[odd[0]]}, but {self.crew.name(values.index(usual))} has {usual}. "
                    "Give every rank the same."
                )

    def _describe_ranks(self, claims: list[dict[str, Any]]) -> np.ndarray:
        ranks = np.zeros(len(claims), RANK)
        ranks["rank"] = range(len(claims))
        ranks["host"] = [name.encode() for name in self.crew.hosts.values()]
        ranks["view"] = self.inputs.view_of_rank
        ranks["ranks_per_core"] = crowding = host.ranks_per_core(claims)
        ranks["threads"] = self.settings.threads or [max(1, int(1.001 / each)) for each in crowding]
        for name in "cpu_s", "peak_mb", "air_bytes", "air_packets":
            ranks[name] = np.nan
        ranks["shard"][self.crew.lead] = Shard.whole
        return ranks

    def _load_role(self) -> Role:
        crew, model = self.crew, self.inputs.model
        engine = open_engine(self.settings.engine, model, int(self.ranks["threads"][crew.rank]))
        role = Role(model, engine, self.settings.choices, crew.rank, crew.size)
        for _ in range(3):
            role.warm_up(self._feed.read(0))
        for work in Work:
            if work != Work.read:
                setattr(role, work.name, self.trace.timed(work, getattr(role, work.name)))
        return role

    def _note_offsets(self) -> None:
        for rank, offset in enumerate(self._offsets):
            self.ranks["clock_offset"][rank] = offset.seconds
            self.ranks["clock_error"][rank] = offset.error

    def _start_together(self) -> None:
        crew = self.crew
        crew.collect(None)
        # Long enough for every rank to hear of the start, at the pace the link has shown.
        notice = 2 * SETTLE_S + 4 * sum(offset.error for offset in self._offsets)
        start = time.monotonic() + notice
        starts = crew.tell([round(start + offset.seconds, 6) for offset in self._offsets])
        crew.flush()
        self.trace.clock = clock = Clock(starts[crew.rank])
        self._feed.prepare(0, 1)
        time.sleep(max(0, -clock.now() - SETTLE_S / 2))
        crew.timeout = self.settings.timeout
        crew.in_touch()

    def _result(self, frame: Frame) -> Result:
        inputs, answer = self.inputs, frame.answer
        assert answer is not None
        place = frame.number % len(inputs.objects)
        truth, classes = int(inputs.truths[place]), inputs.model.classes
        sent = self._link.payload_bytes.pop(frame.number, 0)
        views = sorted(inputs.view_of_rank[rank] for rank in answer.ranks)
        row = (frame.number, place, answer.label, truth, answer.confidence, len(views), sent)
        self.trace.frames.append((*row, frame.due, frame.ended))
        if frame.number >= inputs.frames - BREAKDOWN_FRAMES:
            self._recent_frames.append(self.trace.frames[-1])
        self._latencies.append(frame.ended - frame.due)
        self._ended = max(self._ended, frame.ended)
        self._totals.update(
            bytes=sent, views=len(views), labelled=truth != UNLABELLED, right=truth == answer.label
        )
        return Result(
            frame.number,
            inputs.views.names[inputs.objects[place]],
            classes[answer.label],
            None if truth == UNLABELLED else classes[truth],
            views,
            1000 * (frame.ended - frame.due),
            sent,
            answer,
        )
