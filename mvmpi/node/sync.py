"""Keeping every rank on p's clock: measured before the first frame, then followed as it drifts."""

import struct
import time

from mvmpi.node.clock import Clock, Offset
from mvmpi.node.crew import Crew
from mvmpi.node.post import Word

ROUND_TRIPS = 8
SETTLE_S = 0.1  # for the last acknowledgements of the set-up to leave the air
ATTENTION_S = 0.08
TIMES = struct.Struct("<dd")


def measure_offsets(crew: Crew) -> list[Offset]:
    """Give the lead each rank's clock offset, and the others nothing."""
    if not crew.leads:
        for _ in range(ROUND_TRIPS):
            crew.receive(crew.lead)
            crew.send(crew.lead, repr(time.monotonic()).encode())
        return []
    offsets = [Offset()] * crew.size
    for rank in crew.followers:
        trips = []
        for _ in range(ROUND_TRIPS):
            asked = time.monotonic()
            crew.send(rank, b"")
            trips.append((asked, float(crew.receive(rank)), time.monotonic()))
        offsets[rank] = Offset.from_round_trips(trips)
    return offsets


def start_together(crew: Crew, offsets: list[Offset], reading: float = 0.0) -> Clock:
    """Give every rank a clock that shows `reading` at the same instant, and return just before."""
    crew.collect(None)
    # Long enough for every rank to hear of the start, at the pace the link has shown.
    start = time.monotonic() + 2 * SETTLE_S + 4 * sum(offset.error for offset in offsets)
    starts = crew.tell([round(start + offset.seconds, 6) for offset in offsets])
    crew.flush()
    time.sleep(max(0, starts[crew.rank] - time.monotonic() - SETTLE_S / 2))
    crew.in_touch()
    return Clock(starts[crew.rank] - reading)


class Drift:
    """Now and then a rank asks p the time, which also shows p that it is alive.

    It asks twice, since p notices the first question late, and then pays attention.
    """

    def __init__(self, crew: Crew, clock: Clock, every_s: float) -> None:
        self._crew, self._clock, self._every_s = crew, clock, every_s
        self._next = time.monotonic() + every_s * (1 - crew.rank / crew.size / 2)
        self._asking = 0
        self._moved = 0.0
        self.error = 0.0  # the most that this rank's clock may have been wrong
        crew.handlers[Word.time] = self._answer if crew.leads else self._hear
        if not crew.leads:
            crew.chores.append(self._ask_if_due)

    def check_now(self) -> None:
        if not self._crew.leads:
            self._next, end = 0, time.monotonic() + 1
            self._ask_if_due()
            self._crew.wait(lambda: not self._asking or time.monotonic() > end, "the time")

    def stop(self) -> None:
        self._next = float("inf")

    def _ask_if_due(self) -> None:
        if time.monotonic() >= self._next:
            self._next, self._asking, self._moved = time.monotonic() + self._every_s, 2, 0.0
            self._send(self._crew.lead, time.monotonic())

    def _answer(self, rank: int, question: bytes) -> None:
        self._send(rank, TIMES.unpack(question)[0])

    def _hear(self, rank: int, answer: bytes) -> None:
        asked, theirs = TIMES.unpack(answer)
        now, trip = self._clock.now(), time.monotonic() - asked
        # p read its clock at some time in the trip, so move no further than that requires.
        step = min(max(now, theirs), theirs + trip) - now
        self._clock.move(step)
        self._moved += step
        self._asking = max(0, self._asking - 1)
        if self._asking:
            self._send(rank, time.monotonic())
        else:
            self.error = max(self.error, abs(self._moved) + trip)
            self._crew.attentive_until = 0

    def _send(self, rank: int, asked: float) -> None:
        self._crew.send(rank, TIMES.pack(asked, self._clock.now()), Word.time)
        self._crew.attentive_until = time.monotonic() + ATTENTION_S / (4 if self._crew.leads else 1)
