"""Keep a run going: when its job dies, start another on the hosts that answer."""

import argparse
import math
import os
import time
import uuid
from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from mvmpi.cluster.kept_record import KeptRecord
from mvmpi.cluster.preflight import way_between
from mvmpi.cluster.rig import Rig
from mvmpi.cluster.roster import LOOK_EVERY_S, Roster
from mvmpi.cluster.running import ENDED, Running
from mvmpi.console import note
from mvmpi.errors import UserError
from mvmpi.results.answers import Result, Tally

News = dict[str, Any]

QUIET_S = 2.0  # past a frame's period and deadline, before the hosts are called
SET_UP_QUIET_S, SET_UP_STUCK_S = 15.0, 60.0
FRUITLESS_JOBS = 3
LONGEST_PATIENCE_S = 3600.0


class Hopeless(Exception):
    """A rank has told the user why, and a restart would not help."""


@dataclass(frozen=True)
class Ending:
    why: str
    answering: list[str] | None = None  # the hosts, if they have just been called
    refused: bool = False
    welcoming: bool = False  # it was ended only to take more hosts in


class Supervisor:
    """Gives `about`, then `results`, then `finish`, as one job's p would. Always `close` it."""

    def __init__(
        self, rig: Rig, roster: Roster, options: list[str], args: argparse.Namespace
    ) -> None:
        self._rig, self._roster, self._options, self._args = rig, roster, options, args
        self._run, self._tally = uuid.uuid4().hex, Tally()
        self._background = ThreadPoolExecutor(1)
        self._record: KeptRecord | None = None
        self._last_summary: News = {}
        self._seats: list[int] = []  # of the last job's ranks
        self._settled: News = {}  # what the first job chose, which holds for the whole run
        self._began = self._patience_s = 0.0
        self._restarts = 0
        self.about: News = {}
        self._news = self._all_news()

    def start(self) -> None:
        first = next(news for news in self._news if "about" in news)
        self.about, self._began = first["about"], time.monotonic()
        self._settled = {"model": self.about["model"], "pooled": first["pooled"]}
        self._options += [f"--{n}={self.about[n]}" for n in ("fps", "deadline") if self.about[n]]

    def results(self) -> Iterator[Result]:
        for news in self._news:
            if "result" in news:
                self._tally.add(result := Result(**news["result"]))
                yield result

    def finish(self) -> News:
        self.close()
        # What only a job's own end can tell is of the last job, and is lacking if that died.
        last: News = dict.fromkeys(("air_bytes", "air_packets")) | {"breakdown_ms": {}}
        last |= {name: self.about[name] for name in ("scheme", "wire")} | self._last_summary
        for name in "cpu_s", "peak_mb":
            of_seat = dict(zip(self._seats, last.get(name, ()), strict=False))
            last[name] = [of_seat.get(seat) for seat in range(len(self._rig.seats))]
        whole = self._tally.summary(self.about["fps"], live=self.about["live"])
        return whole | last | whole | {"restarts": self._restarts}

    def close(self) -> None:
        self._news.close()
        self._background.shutdown(wait=False, cancel_futures=True)
        record, self._record = self._record, None
        if record:
            record.close(self._roster.at_work, finished=self._finished)

    @property
    def _finished(self) -> bool:
        return bool(self.about) and self._tally.frames == self.about["frames"]

    def _all_news(self) -> Generator[News, None, None]:
        roster, fruitless = self._roster, 0
        proven = roster.at_work  # the hosts of the last job that answered
        while True:
            before, members, job = self._tally.frames, roster.at_work, self._start_job()
            end = Ending("it was stopped")
            try:
                end = yield from self._follow(job)
            finally:
                job.muted = not end.refused
                job.stop(5 if roster.p_host in (end.answering or members) else 0)
            if self._finished:
                return
            # Only a restart's set-up can be refused for a fault of one host that is new.
            if end.refused and (not self.about or self._tally.frames > before):
                raise Hopeless
            fruitless = 0 if self._tally.frames > before else fruitless + 1
            self._background.submit(int).result()  # lets a look at the hosts end first
            if not fruitless:
                roster.pardon(proven := members)
            elif {*members} & {*proven} and not end.welcoming:
                roster.bar([host for host in members if host not in proven])
            roster.regroup(end.answering, thoroughly=bool(fruitless))
            no_better = {*members} <= {*roster.at_work}
            if end.refused and no_better:
                raise Hopeless
            if no_better and (fruitless >= FRUITLESS_JOBS or not self.about):
                raise UserError(
                    f"{end.why} before it gave an answer. If no message above says why, check that "
                    "no firewall stands between the hosts."
                )
            self._restarts += 1
            without = f", without {', '.join(roster.left_out)}" if roster.left_out else ""
            why = end.why[0].upper() + end.why[1:]
            note(f"{why}. Starting again at frame {self._tally.frames}{without}.")

    def _start_job(self) -> Running:
        rig, args, roster = self._rig, self._args, self._roster
        roster.choose_p()
        # p's host comes first, where MPI puts rank 0; turning the ring keeps the views' order.
        turn = roster.at_work.index(roster.p_host)
        hosts = roster.at_work[turn:] + roster.at_work[:turn]
        seats = [seat for host in hosts for seat, each in enumerate(rig.seats) if each == host]
        self._seats = seats
        root = seats.index(args.root) if roster.p_host == rig.seats[args.root] else 0
        stint = {"run": self._run, "seats": seats, "of": len(rig.seats), **self._settled}
        if self.about:
            stint |= {"first_frame": self._tally.frames, "start_s": time.monotonic() - self._began}
        orders = {
            "options": [*self._options, f"--root={root}"],
            "folder": os.getcwd(),
            "stint": stint,
        }
        networks, interface = way_between(hosts, roster.found)
        return Running(
            roster.p_host,
            rig.agent,
            slots=Counter(rig.seats[seat] for seat in seats),
            networks=networks,
            interface=interface,
            tolerant=bool(rig.cameras if args.deadline is None else args.deadline),
            orders=orders | {"cameras": [asdict(camera) for camera in rig.cameras]},
        )

    def _follow(self, job: Running) -> Generator[News, None, Ending]:
        """Pass a job's news on, until it ends or must be ended."""
        roster, timeout = self._roster, self._args.timeout
        heard = looked = started = time.monotonic()
        quiet_s, stuck_s, lost_at = SET_UP_QUIET_S, SET_UP_STUCK_S + timeout, math.inf
        looking: Future[list[str]] | None = None
        while (news := job.news(within_s=0.1)) is not ENDED:
            now = time.monotonic()
            if "error" in news:
                raise UserError(f"{roster.p_host}: {news['error']}")
            if "hopeless" in news:
                return Ending("a rank could not go on", refused=True)
            if about := news.get("about"):
                roster.note_model_shared()
                quiet_s = QUIET_S + 1 / (about["fps"] or 10) + (about["deadline"] or 0) / 1000
                # Under a deadline p owes a line for each frame. Otherwise it has its own timeout.
                stuck_s = quiet_s + (QUIET_S if about["deadline"] else 2 * timeout)
                if self._args.record and not self._record:
                    self._record = KeptRecord(self._args.record, self._rig, news)
            if self._record:
                self._record.take(news)
            if "summary" in news:
                self._last_summary = news["summary"]
                break
            if "lost" in news:
                lost_at = min(lost_at, now) if news["lost"] else math.inf
            if news:
                yield news
                heard = now = time.monotonic()
            if self._finished:
                if now - heard > stuck_s + timeout:
                    break
                continue
            if now - lost_at > self._patience_s:
                # A rank that keeps failing must not cost the others a restart every minute.
                again = now - started < LONGEST_PATIENCE_S
                self._patience_s = min(2 * self._patience_s + 60, LONGEST_PATIENCE_S) * again
                return Ending("a rank has been gone for the whole --timeout")
            if looking and looking.done():
                answering, looking, looked = looking.result(), None, now
                if now - heard > quiet_s and not {*roster.at_work} <= {*answering}:
                    return Ending("a host went silent", answering)
                if now - heard > stuck_s:
                    return Ending("the job stopped answering")
                if back := [host for host in answering if host not in roster.at_work]:
                    return Ending(f"there is word from {', '.join(back)} again", welcoming=True)
            if not looking and now - heard > quiet_s and now - looked > 1:
                looking = self._background.submit(roster.call)
            elif not looking and now - looked > LOOK_EVERY_S and roster.left_out:
                looking = self._background.submit(roster.with_returned)
        return Ending("the job died")
