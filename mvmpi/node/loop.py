"""The frame loop.

A frame opens when it is due, and runs until it must wait for a message. Only the oldest open frame
runs further, so answers, collectives and each pair's messages all keep the order of the frames.
"""

import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from mvmpi.node.clock import Backoff
from mvmpi.node.crew import Crew
from mvmpi.node.feed import Feed
from mvmpi.node.mpi_link import MpiLink, Pending
from mvmpi.node.operations import Operation, Payloads
from mvmpi.node.post import TEND_EVERY_S, Word
from mvmpi.node.protocols import Exchange, Protocol
from mvmpi.node.role import Answer, Role
from mvmpi.node.trace import Trace
from mvmpi.results.tables import Work

MAX_LEAD = 64
# What all ranks together may queue ahead of an earlier frame's next round. Paced ranks queue only
# when p falls behind, and a longer lead saves progress messages.
QUEUED_BYTES, QUEUED_BYTES_IF_PACED = 32 << 10, 256 << 10
OPEN_AT_ROOT = 4
READ_BLOCK = 16


@dataclass(frozen=True)
class Pace:
    """Frame `first` is due at `start_s`. With no period, a frame is due when p can take it."""

    first: int
    start_s: float
    period_s: float
    deadline_s: float = math.inf

    def due(self, frame: int) -> float:
        return self.start_s + (frame - self.first) * self.period_s


@dataclass(slots=True)
class Frame:
    number: int
    due: float
    exchange: Exchange
    operation: Operation | None = None  # what it waits for; none once it has ended
    pending: Pending | None = None
    answer: Answer | None = None
    ended: float = 0.0
    payload_bytes: int = 0


class FrameLoop:
    def __init__(
        self,
        role: Role,
        protocol: Protocol,
        feed: Feed,
        link: MpiLink,
        crew: Crew,
        trace: Trace,
        pace: Pace,
    ) -> None:
        self._role, self._protocol, self._feed = role, protocol, feed
        self._link, self._crew, self._trace, self._pace = link, crew, trace, pace
        self._paced, self._timed = bool(pace.period_s), pace.deadline_s < math.inf
        # The frames that a rank may run ahead of p: fewer where each leaves much in the air.
        frame_bytes = role.size * role.summary_wire.limit(role.entry.summary_length)
        queued = QUEUED_BYTES_IF_PACED if self._paced else QUEUED_BYTES
        self._lead = max(2, min(MAX_LEAD, queued // frame_bytes))
        self._on_call = role.entry.protocol == "poll" and not role.is_root  # it works when asked
        self._take = trace.timed(Work.read, feed.take)
        self._open: deque[Frame] = deque()
        self._next = link.box.oldest = link.box.answered = pace.first
        self._prepared = -1
        self._enough = False
        self.interrupted = False  # a signal sets this, so that no write is cut in half
        crew.handlers[Word.enough] = lambda *_: setattr(self, "_enough", True)

    def run(self) -> Iterator[Frame]:
        """Yield each frame, in order, once this rank's part in it is over."""
        link, crew, waiting, frames = self._link, self._crew, self._open, self._feed.frames
        is_root, clock, period = self._role.is_root, self._trace.clock, self._pace.period_s
        backoff = Backoff(1 / 16 if is_root else 1 / 4)
        last_ended = 0.0
        # Without a deadline, a rank stays until p is done, since p's last word must be received.
        staying = not is_root and not self._timed
        while waiting or self._next < frames or (staying and link.box.answered < frames):
            if self.interrupted:
                raise KeyboardInterrupt
            crew.tend()
            if self._enough:
                return
            if waiting and self._advance(waiting[0]):
                frame = waiting.popleft()
                frame.payload_bytes = link.end(frame.number)
                yield frame
                if is_root:
                    self._announce(frame.number + 1)
                last_ended = clock.now()
                backoff.reset()
                continue
            due, room = self._pace.due(self._next), self._has_room()
            if room and clock.now() >= due:
                self._open_next(due if period else clock.now())
                backoff.reset()
                continue
            # Chores wait until halfway between frames, when no rank is likely to be busy.
            chores = due - period / 2
            if clock.now() >= chores:
                self._do_chores()
            wake = (due if self._prepared == self._next else chores) - clock.now()
            if crew.sending() or waiting or not room:
                if waiting and not self._timed:
                    waited = clock.now() - max(waiting[0].due, last_ended)
                    crew.check_patience(waited, f"frame {waiting[0].number}")
                backoff.sleep(min(wake if room else math.inf, crew.rest_s))
            else:
                time.sleep(max(0, min(wake, crew.rest_s)))
            if wake > TEND_EVERY_S and (not waiting or backoff.waited > TEND_EVERY_S):
                self._trace.flush_if_due()

    def _has_room(self) -> bool:
        box, unfinished = self._link.box, self._next < self._feed.frames
        if self._role.is_root:
            # A deadline runs from when its frame opens, so unpaced frames must not queue.
            most = (
                (MAX_LEAD if self._paced else 1) if self._timed else min(OPEN_AT_ROOT, self._lead)
            )
            return unfinished and len(self._open) < most
        if self._timed or not unfinished or self._next >= box.answered + self._lead:
            box.hear()
        bound_by_clock = self._timed and self._paced
        return unfinished and (bound_by_clock or self._next < box.answered + self._lead)

    def _announce(self, answered: int) -> None:
        """Tell the others how far p is, as seldom as keeps them from stalling."""
        if self._timed and self._paced:
            return  # the clock tells them
        if (
            answered - self._link.box.answered >= self._lead * 3 // 4
            or answered == self._feed.frames
        ):
            self._link.announce(answered)

    def _do_chores(self) -> None:
        if self._prepared != self._next and not self._on_call:
            self._feed.prepare(self._next, 1 if self._paced else READ_BLOCK)
        self._prepared = self._next
        self._trace.flush_if_due()

    def _open_next(self, due: float) -> None:
        frame = Frame(self._next, due, self._protocol(self._role, partial(self._take, self._next)))
        self._open.append(frame)
        now = self._trace.clock.now()
        passed = self._timed and not self._role.is_root and frame.number < self._link.box.passed
        if passed or now > due + self._pace.deadline_s:
            frame.ended = now  # it is too late, and working on it would make the next one late too
        else:
            if self._prepared != self._next:
                self._do_chores()
            self._resume(frame, None)
        self._next += 1
        self._crew.sending()

    def _advance(self, frame: Frame) -> bool:
        """Run the oldest frame as far as its messages allow, and say whether it has ended."""
        while operation := frame.operation:
            if not frame.pending:
                # Unpaced, only p knows when a frame fell due.
                known = self._paced or self._role.is_root
                patience = getattr(operation, "share", 1) * self._pace.deadline_s
                until = frame.due + patience if known else math.inf
                frame.pending = self._link.begin(frame.number, operation, until)
            if (messages := frame.pending()) is None:
                return False
            self._resume(frame, messages)
        return True

    def _resume(self, frame: Frame, messages: Payloads | None) -> None:
        """Run a frame's protocol up to its next wait."""
        self._trace.frame = frame.number
        frame.operation = frame.pending = None
        try:
            operation = next(frame.exchange) if messages is None else frame.exchange.send(messages)
            while not self._link.waits(operation):
                self._link.begin(frame.number, operation, math.inf)
                operation = frame.exchange.send({})
            frame.operation = operation
        except StopIteration as stop:
            frame.answer, frame.ended = stop.value, self._trace.clock.now()
