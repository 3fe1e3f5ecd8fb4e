"""The frame loop.

A frame opens when it is due, and runs until it must wait for a message. Only the oldest open frame
runs further, so answers, collectives and each pair's messages all keep the order of the frames.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from mvmpi.node.clock import Backoff
from mvmpi.node.crew import TEND_EVERY_S, Crew
from mvmpi.node.feed import Feed
from mvmpi.node.mpi_link import MpiLink, Pending
from mvmpi.node.operations import Operation, Payloads
from mvmpi.node.protocols import Exchange, Protocol, poll
from mvmpi.node.role import Answer, Role
from mvmpi.node.trace import Trace
from mvmpi.results.tables import Work

MAX_LEAD = 64
# What all ranks together may queue ahead of an earlier frame's next round. Paced ranks queue only
# when p falls behind, and a longer lead saves progress messages.
QUEUED_BYTES, QUEUED_BYTES_IF_PACED = 32 << 10, 256 << 10
OPEN_AT_ROOT = 4
READ_BLOCK = 16


@dataclass(slots=True)
class Frame:
    number: int
    due: float
    exchange: Exchange
    operation: Operation | None = None  # what it waits for; none once it has ended
    pending: Pending | None = None
    answer: Answer | None = None
    ended: float = 0.0


def lead_for(role: Role, paced: bool) -> int:
    """Give the frames that a rank may run ahead of p: fewer where each leaves much in the air."""
    frame_bytes = role.size * role.summary_wire.limit(role.entry.summary_length)
    return max(2, min(MAX_LEAD, (QUEUED_BYTES_IF_PACED if paced else QUEUED_BYTES) // frame_bytes))


class FrameLoop:
    def __init__(
        self,
        role: Role,
        protocol: Protocol,
        feed: Feed,
        link: MpiLink,
        crew: Crew,
        trace: Trace,
        fps: float | None,
    ) -> None:
        self._role, self._protocol, self._feed = role, protocol, feed
        self._link, self._crew, self._trace = link, crew, trace
        self._period = 1 / fps if fps else 0.0
        self._lead = lead_for(role, bool(fps))
        self._on_call = protocol is poll and not role.is_root  # it works only when asked
        self._take = trace.timed(Work.read, feed.take)
        self._open: deque[Frame] = deque()
        self._next = 0
        self._prepared = -1
        self.interrupted = False  # a signal sets this, so that no write is cut in half

    def run(self) -> Iterator[Frame]:
        """Yield each frame, in order, once this rank's part in it is over."""
        link, waiting, frames = self._link, self._open, self._feed.frames
        is_root, clock = self._role.is_root, self._trace.clock
        backoff = Backoff(1 / 16 if is_root else 1 / 4)
        last_ended = 0.0
        while waiting or self._next < frames or (not is_root and link.answered < frames):
            if self.interrupted:
                raise KeyboardInterrupt
            self._crew.tend()
            if waiting and self._advance(waiting[0]):
                frame = waiting.popleft()
                yield frame
                if is_root:
                    self._announce(frame.number + 1)
                last_ended = clock.now()
                backoff.reset()
                continue
            due = self._next * self._period
            room = self._has_room()
            if room and clock.now() >= due:
                self._open_next(due if self._period else clock.now())
                backoff.reset()
                continue
            # Chores wait until halfway between frames, when no rank is likely to be busy.
            chores = due - self._period / 2
            if clock.now() >= chores:
                self._do_chores()
            wake = (due if self._prepared == self._next else chores) - clock.now()
            if link.sending() or waiting or not room:
                if waiting:
                    waited = clock.now() - max(waiting[0].due, last_ended)
                    self._crew.check_patience(waited, f"frame {waiting[0].number}")
                backoff.sleep(wake if room else backoff.LONGEST_S)
            else:
                if wake > TEND_EVERY_S:
                    self._trace.flush_if_due()
                time.sleep(max(0, min(wake, TEND_EVERY_S)))

    def _has_room(self) -> bool:
        if self._role.is_root:
            return self._next < self._feed.frames and len(self._open) < min(
                OPEN_AT_ROOT, self._lead
            )
        if self._next >= self._limit():
            self._link.hear()
        return self._next < self._limit()

    def _limit(self) -> int:
        return min(self._feed.frames, self._link.answered + self._lead)

    def _announce(self, answered: int) -> None:
        """Tell the others how far p is, as seldom as keeps them from stalling."""
        if answered - self._link.answered >= self._lead * 3 // 4 and answered < self._feed.frames:
            self._link.announce(answered)

    def _do_chores(self) -> None:
        if self._prepared != self._next and not self._on_call:
            self._feed.prepare(self._next, 1 if self._period else READ_BLOCK)
        self._prepared = self._next
        self._trace.flush_if_due()

    def _open_next(self, due: float) -> None:
        if self._prepared != self._next:
            self._do_chores()
        frame = Frame(self._next, due, self._protocol(self._role, partial(self._take, self._next)))
        self._next += 1
        self._open.append(frame)
        self._resume(frame, None)
        self._link.sending()

    def _advance(self, frame: Frame) -> bool:
        """Run the oldest frame as far as its messages allow, and say whether it has ended."""
        while frame.operation:
            frame.pending = frame.pending or self._link.begin(frame.number, frame.operation)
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
                self._link.begin(frame.number, operation)
                operation = frame.exchange.send({})
            frame.operation = operation
        except StopIteration as stop:
            frame.answer, frame.ended = stop.value, self._trace.clock.now()
