"""One rank's run, from agreeing with the others to handing in its timings."""

import math
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mvmpi.console import counted, note
from mvmpi.defaults import LIVE_DEADLINE_MS, LIVE_FPS
from mvmpi.errors import check_root
from mvmpi.node import host, sync
from mvmpi.node.account import Account
from mvmpi.node.crew import Crew
from mvmpi.node.engines import open_engine
from mvmpi.node.feed import Feed
from mvmpi.node.loop import FrameLoop, Pace
from mvmpi.node.model_store import share_model
from mvmpi.node.mpi_link import MpiLink
from mvmpi.node.post import Word
from mvmpi.node.protocols import PROTOCOLS, Protocol
from mvmpi.node.recorded import open_recorded
from mvmpi.node.recorder import Recorder
from mvmpi.node.role import Role
from mvmpi.node.settings import Settings
from mvmpi.node.trace import Trace
from mvmpi.results.answers import Result
from mvmpi.results.breakdown import BREAKDOWN_FRAMES
from mvmpi.results.tables import Work, blank_ranks

# How often a rank asks p the time. Under a deadline that is also its sign of life.
SYNC_EVERY_S, SYNC_EVERY_S_IF_TOLERANT = 60.0, 5.0
LAST_REPORTS_S = 3.0
MISSES_TO_TELL = 10


class Job:
    """Every rank makes one, runs through `results`, then calls `finish`."""

    feed: Feed
    ranks: np.ndarray
    role: Role

    def __init__(self, crew: Crew, settings: Settings, protocol: Protocol | None = None) -> None:
        self.crew, self.settings = crew, settings
        self.on_absence: Callable[[list[int]], None] = lambda lost: None
        self.complete = True  # whether every rank was there at the end
        self._absent: set[int] = set()
        self._agree()
        self.trace = Trace(crew.seats[crew.rank])
        protocol = protocol or PROTOCOLS[self.model.scheme(self.settings.choices.scheme).protocol]
        if settings.live:
            protocol = self._open_cameras().with_skew(protocol)
        else:
            self.feed = open_recorded(crew, self.settings, self.model)
            self._take_role()
        # A collective can neither give up on a rank nor take a message of another size.
        if self.settings.deadline or self.feed.gaps:
            self.settings = replace(self.settings, transport="p2p")
        self._offsets = sync.measure_offsets(crew)
        for rank, offset in enumerate(self._offsets):
            self.ranks["clock_offset"][rank] = offset.seconds
            self.ranks["clock_error"][rank] = offset.error
        self._open_account()
        collective = self.settings.transport == "collective"
        self._link = link = MpiLink(
            crew, self.trace, self.role.largest_message, collective=collective
        )
        self._pace = self._settle_pace()
        self.loop = FrameLoop(self.role, protocol, self.feed, link, crew, self.trace, self._pace)

    def results(self) -> Iterator[Result]:
        """Run the frames. p gets a result for each, and the other ranks get none."""
        crew, tolerant = self.crew, bool(self.settings.deadline)
        self.trace.clock = clock = sync.start_together(crew, self._offsets, self._pace.start_s)
        self.feed.start(clock, self._pace.first)
        crew.begin(self.settings.timeout, tolerant=tolerant)
        self._sync_s = min(SYNC_EVERY_S_IF_TOLERANT, crew.timeout / 4) if tolerant else SYNC_EVERY_S
        self._drift, self._meter = sync.Drift(crew, clock, self._sync_s), host.Meter()
        if tolerant and crew.leads:
            crew.chores.append(self._watch_ranks)
        for frame in self.loop.run():
            if crew.leads:
                yield self._account.result(frame)

    def stop_early(self) -> None:
        for rank in self.crew.followers:
            self.crew.send(rank, b"", Word.enough)

    def finish(self) -> dict[str, Any]:
        """Hand in timings and complete the record. p gets the summary."""
        crew, used = self.crew, self._meter.read()
        crew.chores.append(self._link.box.hear)  # so that no late message holds up its sender
        if self.settings.record:
            self._drift.check_now()
        self._drift.stop()
        self.trace.flush()
        spans = self.trace.recent_spans
        recent = [span for span in spans if span[0] > spans[-1][0] - BREAKDOWN_FRAMES]
        mine = {"used": used, "spans": recent, "capped": self.recorder.capped}
        patience = LAST_REPORTS_S + self._pace.deadline_s if crew.tolerant else None
        answers = crew.collect(mine | {"error": self._drift.error}, patience)
        reports = {rank: report for rank, report in enumerate(answers) if report}
        self.complete = len(reports) == len(answers)
        if crew.leads:
            # Ranks now wait in silence to hand in their shards, and must not be taken for lost.
            crew.chores, crew.tolerant = [self._link.box.hear], False
        for rank, report in reports.items():
            report["used"]["clock_error"] = max(report["error"], self.ranks["clock_error"][rank])
            for name, value in report["used"].items():
                self.ranks[name][rank] = value
        self.recorder.complete(
            self.ranks, {r: reports[r]["capped"] for r in reports if r != crew.lead}
        )
        self.feed.close()
        if self.complete:
            crew.flush()
            self._link.close()
        if not crew.leads:
            return {}
        return self._account.summary(
            self.ranks, [s for each in reports.values() for s in each["spans"]]
        )

    def break_off(self) -> None:
        """Leave on disk what there is of a run that will not finish."""
        if self.recorder.sink:
            try:
                self.trace.flush()
            finally:
                self.recorder.close(self.ranks)

    def _agree(self) -> None:
        """Settle who leads, the model and the scheme."""
        crew, settings = self.crew, self.settings
        if stint := settings.stint:
            crew.seats = stint.seats
            self._seat = host.take_seat(f"{stint.run}-{stint.seats[crew.rank]}")
        crew.agree(settings.fingerprint())
        crew.together(lambda: check_root(settings.choices.root, crew.size))
        crew.lead = settings.choices.root
        self.model = model = share_model(crew, settings)
        choices = replace(settings.choices, scheme=settings.choices.scheme or model.default_scheme)
        self.settings = replace(settings, choices=choices)
        crew.together(lambda: choices.check(model, crew.size))

    def _open_cameras(self) -> Any:
        crew, stint, live = self.crew, self.settings.stint, self.crew.together(_import_live)
        self.feed = live.open_live(crew, self.settings, self.model)
        self._take_role()
        self.settings = self._with_live_defaults()
        if not (stint and stint.first_frame):
            live.check_pictures(crew, self.feed)
        return self.feed

    def _take_role(self) -> None:
        self.ranks = self._describe_ranks(self.crew.share(host.claim_cores()))
        self.role = self.crew.together(self._load_role)

    def _open_account(self) -> None:
        crew, settings, model = self.crew, self.settings, self.model
        self._account = Account(settings, model, self.role, self.feed, self.trace)
        run = settings.stint.run if settings.stint else crew.tell(uuid.uuid4().hex)
        self.about = about = self._account.describe(run, self.ranks)
        self.recorder = recorder = Recorder(crew, settings, run)
        # p's turn is last, so that a run which cannot begin replaces no record.
        crew.together(recorder.open_shard)
        crew.together(
            lambda: recorder.open_record(about, model.classes, self.feed.names, self.ranks)
        )
        self.trace.sink = recorder.sink

    def _settle_pace(self) -> Pace:
        stint, fps, deadline = self.settings.stint, self.settings.fps, self.settings.deadline
        first, start_s = 0, 0.0
        if stint and stint.model:  # a restart, whose times go on from the last job's
            first = stint.first_frame
            start_s = self.crew.tell(stint.start_s + time.monotonic() - stint.since)
        return Pace(
            first, start_s, 1 / fps if fps else 0.0, deadline / 1000 if deadline else math.inf
        )

    def _describe_ranks(self, claims: list[dict[str, Any]]) -> np.ndarray:
        ranks = blank_ranks(self.crew.seats, list(self.crew.hosts.values()), self.crew.lead)
        ranks["view"] = self.feed.view_of_rank
        ranks["ranks_per_core"] = crowding = host.ranks_per_core(claims)
        ranks["threads"] = self.settings.threads or [max(1, int(1.001 / each)) for each in crowding]
        return ranks

    def _load_role(self) -> Role:
        crew, model = self.crew, self.model
        engine = open_engine(self.settings.engine, model, int(self.ranks["threads"][crew.rank]))
        role = Role(model, engine, self.settings.choices, crew.rank, crew.size)
        role.view_of_rank = self.feed.view_of_rank
        for _ in range(3):
            start = time.process_time()
            role.warm_up()
        self._frame_s = time.process_time() - start
        for work in Work:
            if work != Work.read:
                setattr(role, work.name, self.trace.timed(work, getattr(role, work.name)))
        return role

    def _with_live_defaults(self) -> Settings:
        """Take a pace that leaves the slowest rank half its time for its camera."""
        settings, crew = self.settings, self.crew
        slowest = max(crew.share(self._frame_s * float(self.ranks["ranks_per_core"][crew.rank])))
        fps = settings.fps or float(f"{min(LIVE_FPS, 0.5 / max(slowest, 1e-3)):.2g}")
        deadline = (
            max(LIVE_DEADLINE_MS, 4000 * slowest)
            if settings.deadline is None
            else settings.deadline
        )
        if crew.leads:
            note(f"{counted(crew.size, 'camera')}, {fps:g} fps, deadline {deadline:.0f} ms.")
        return replace(settings, fps=fps, deadline=deadline)

    def _watch_ranks(self) -> None:
        crew = self.crew
        quiet = {rank for rank in crew.followers if crew.silence_of(rank) > 2 * self._sync_s}
        late = {rank for rank, misses in self._link.box.misses.items() if misses >= MISSES_TO_TELL}
        absent = quiet | late | crew.dead
        for ranks, news in (
            (absent - self._absent, "not answering"),
            (self._absent - absent, "back"),
        ):
            if ranks:
                note(f"{crew.name(*sorted(ranks))}: {news}.")
        self._absent = absent
        self.on_absence([crew.seats[r] for r in absent if crew.silence_of(r) > crew.timeout])


def _import_live() -> Any:
    from mvmpi.node import live  # it needs the extra `cameras`

    return live
