"""Keep a run going: when its job dies, start another on the hosts that answer."""

import argparse
import os
import time
import uuid
from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from mvmpi.cluster import remote
from mvmpi.cluster.kept_record import KeptRecord
from mvmpi.cluster.preflight import Checked, check_hosts, way_between
from mvmpi.cluster.rig import Rig
from mvmpi.cluster.running import ENDED, Running
from mvmpi.console import note
from mvmpi.errors import UserError
from mvmpi.results.answers import Result, Tally

News = dict[str, Any]

QUIET_S = 2.0  # past a frame's period and deadline, before the hosts are called
SET_UP_QUIET_S = 15.0
LOOK_EVERY_S = 5.0
FRUITLESS_JOBS = 3
NO_HOSTS_S = 60.0
LONGEST_PATIENCE_S = 3600.0


class Hopeless(Exception):
    """A rank has told the user why, and a restart would not help."""


class Supervisor:
    """Gives `about`, then `results`, then `finish`, as one job's p would. Always `close` it."""

    def __init__(
        self, rig: Rig, options: list[str], args: argparse.Namespace, found: dict[str, Checked]
    ) -> None:
        self._rig, self._options, self._args, self._found = rig, options, args, found
        self._hosts = [host for host in rig.hosts if not found[host].problems]
        self._have_model = {rig.seats[args.root]}
        self._run, self._tally = uuid.uuid4().hex, Tally()
        self._background = ThreadPoolExecutor(1)
        self._record: KeptRecord | None = None
        self._last_summary: News = {}
        self._began = self._patience_s = 0.0
        self._restarts = 0
        self.about: News = {}
        self._news = self._all_news()

    def start(self) -> None:
        self.about = next(news["about"] for news in self._news if "about" in news)
        self._began = time.monotonic()

    def results(self) -> Iterator[Result]:
        for news in self._news:
            if "result" in news:
                self._tally.add(result := Result(**news["result"]))
                yield result

    def finish(self) -> News:
        self.close()
        # What only a job's own end can tell is of the last job, and is lacking if that died.
        unknown: News = {
            "air_bytes": None,
            "air_packets": None,
            "breakdown_ms": {},
            "cpu_s": [],
            "peak_mb": [],
        }
        named = {name: self.about[name] for name in ("scheme", "wire")}
        whole = self._tally.summary(self.about["fps"], live=self.about["live"])
        return whole | named | unknown | self._last_summary | whole | {"restarts": self._restarts}

    def close(self) -> None:
        self._news.close()
        self._background.shutdown(wait=False, cancel_futures=True)
        record, self._record = self._record, None
        if record:
            record.close(self._hosts, finished=self._finished)

    @property
    def _finished(self) -> bool:
        return bool(self.about) and self._tally.frames == self.about["frames"]

    def _all_news(self) -> Generator[News, None, None]:
        fruitless = 0
        while True:
            before, members, job = self._tally.frames, self._hosts, self._start_job()
            p_answers = True
            try:
                why, answering = yield from self._follow(job)
                p_answers = answering is None or self._p_host in answering
            finally:
                job.muted = True
                job.stop(5 if p_answers else 0)
            if self._finished:
                return
            self._hosts = self._answering() if answering is None else answering
            fruitless = 0 if self._tally.frames > before else fruitless + 1
            if fruitless >= FRUITLESS_JOBS or (not self.about and self._hosts == members):
                raise UserError(f"{why} before it gave an answer. The messages above say why.")
            self._restarts += 1
            absent = ", ".join(host for host in self._rig.hosts if host not in self._hosts)
            without = f", without {absent}" if absent else ""
            note(
                f"{why[0].upper()}{why[1:]}. Starting again at frame {self._tally.frames}{without}."
            )

    def _start_job(self) -> Running:
        rig, args, about = self._rig, self._args, self.about
        wanted = rig.seats[args.root]
        able = [host for host in self._hosts if host in self._have_model] or self._hosts
        self._p_host = min(
            able, key=lambda host: (host != wanted, bool(self._found[host].facts["refused"]))
        )
        # p's host comes first, where MPI puts rank 0; turning the ring keeps the views' order.
        turn = self._hosts.index(self._p_host)
        hosts = self._hosts[turn:] + self._hosts[:turn]
        seats = [seat for host in hosts for seat, each in enumerate(rig.seats) if each == host]
        options = [
            *self._options,
            f"--root={seats.index(args.root) if self._p_host == wanted else 0}",
        ]
        stint = {"run": self._run, "seats": seats, "of": len(rig.seats)}
        if about:  # what the first job chose holds for the whole run
            options += [f"--{name}={about[name]}" for name in ("fps", "deadline") if about[name]]
            elapsed = time.monotonic() - self._began
            stint |= {
                "first_frame": self._tally.frames,
                "start_s": elapsed,
                "model": about["model"],
            }
        orders = {"options": options, "folder": os.getcwd(), "stint": stint}
        networks, interface = way_between(hosts, self._found)
        return Running(
            self._p_host,
            rig.agent,
            slots=Counter(rig.seats[seat] for seat in seats),
            networks=networks,
            interface=interface,
            tolerant=bool(rig.cameras if args.deadline is None else args.deadline),
            orders=orders | {"cameras": [asdict(camera) for camera in rig.cameras]},
        )

    def _follow(self, job: Running) -> Generator[News, None, tuple[str, list[str] | None]]:
        """Pass a job's news on. Return why it must end, and the hosts that answer if known."""
        heard = looked = started = time.monotonic()
        quiet_s, stuck_s, lost_at = SET_UP_QUIET_S, float("inf"), float("inf")
        looking: Future[list[str]] | None = None
        while (news := job.news(within_s=0.1)) is not ENDED:
            now = time.monotonic()
            if "error" in news:
                raise UserError(f"{self._p_host}: {news['error']}")
            if "hopeless" in news:
                job.stop(5)
                raise Hopeless
            if about := news.get("about"):
                self._have_model.update(self._hosts)
                quiet_s = QUIET_S + 1 / (about["fps"] or 10) + (about["deadline"] or 0) / 1000
                # Under a deadline p owes a line for each frame. Otherwise it has its own timeout.
                stuck_s = quiet_s + (QUIET_S if about["deadline"] else 2 * self._args.timeout)
                if self._args.record and not self._record:
                    self._record = KeptRecord(self._args.record, self._rig, news)
            if self._record:
                self._record.take(news)
            if "summary" in news:
                self._last_summary = news["summary"]
                return "it finished", None
            if "lost" in news:
                lost_at = min(lost_at, now) if news["lost"] else float("inf")
            if news:
                yield news
                heard = now = time.monotonic()
            if self._finished:
                if now - heard > stuck_s + self._args.timeout:
                    return "it finished", None
                continue
            if now - lost_at > self._patience_s:
                # A rank that keeps failing must not cost the others a restart every minute.
                again = now - started < LONGEST_PATIENCE_S
                self._patience_s = min(2 * self._patience_s + 60, LONGEST_PATIENCE_S) * again
                return "a rank has been gone for the whole --timeout", None
            if looking and looking.done():
                answering, looking, looked = looking.result(), None, now
                if now - heard > quiet_s and not {*self._hosts} <= {*answering}:
                    return "a host went silent", answering or None
                if now - heard > stuck_s:
                    return "p stopped answering", answering or None
                if back := [host for host in answering if host not in self._hosts]:
                    return f"there is word from {', '.join(back)} again", None
            if not looking and now - heard > quiet_s and now - looked > 1:
                looking = self._background.submit(self._call, self._hosts)
            elif not looking and now - looked > LOOK_EVERY_S and self._hosts != self._rig.hosts:
                looking = self._background.submit(self._returned)
        return "the job died", None

    def _call(self, hosts: list[str]) -> list[str]:
        return [host for host, up in remote.on_each(remote.answers, hosts).items() if up]

    def _returned(self) -> list[str]:
        """Give the hosts at work, and those left out that now answer and pass their checks."""
        members = {host: self._found[host] for host in self._hosts}
        if awake := self._call([host for host in self._rig.hosts if host not in members]):
            self._found |= check_hosts(self._rig, self._args, awake, members)
        return [
            h
            for h in self._rig.hosts
            if h in members or (h in awake and not self._found[h].problems)
        ]

    def _answering(self) -> list[str]:
        end = time.monotonic() + NO_HOSTS_S
        while not (
            hosts := self._call([h for h in self._rig.hosts if not self._found[h].problems])
        ):
            if time.monotonic() > end:
                raise UserError(f"no host has answered for {NO_HOSTS_S:g} s. Check the network.")
            time.sleep(1)
        return hosts
