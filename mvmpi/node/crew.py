"""All that ranks say to each other besides frames: agreement, signs of life, and failure.

One rank leads: rank 0 until the options are agreed, then p. Faults go to the lead, so that the
user reads one message however many ranks meet them.
"""

import json
import os
import socket
import sys
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NoReturn, TypeVar

from mpi4py import MPI

from mvmpi.errors import UserError
from mvmpi.node.clock import Backoff, Offset

T = TypeVar("T")

TEND_EVERY_S = 0.05
ROLL_CALL_S = 2.0
SET_UP_TIMEOUT_S = 10.0
ROUND_TRIPS = 8
LAST_WORD_S = 0.3


class Word(IntEnum):
    data = 0
    failed = 1
    alive = 2
    roll_call = 3
    here = 4
    stop = 5


class Failure(Exception):
    """Ends the job. Its text already names the rank and host."""


class Refusal(Exception):
    """Ends a job that has not begun. Every rank raises it, and only the lead's has text."""


class Crew:
    def __init__(self, comm: MPI.Intracomm) -> None:
        self.comm = comm
        self.rank, self.size = comm.rank, comm.size
        self.lead = 0
        self.timeout = SET_UP_TIMEOUT_S
        self.hosts = {self.rank: socket.gethostname()}
        self._mail: dict[int, deque[bytes]] = defaultdict(deque)
        self._sending: list[tuple[MPI.Request, bytes]] = []
        self._present: set[int] = set()
        self._tended = self._in_touch = time.monotonic()

    @property
    def leads(self) -> bool:
        return self.rank == self.lead

    @property
    def followers(self) -> list[int]:
        return [rank for rank in range(self.size) if rank != self.lead]

    def name(self, *ranks: int) -> str:
        names = [f"rank {r} on {self.hosts[r]}" if r in self.hosts else f"rank {r}" for r in ranks]
        return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

    def send(self, rank: int, payload: bytes, word: Word = Word.data) -> None:
        self._sending.append((self.comm.Isend(payload, rank, word), payload))

    def receive(self, rank: int) -> bytes:
        self.wait(lambda: bool(self._mail[rank]), f"a word from {self.name(rank)}")
        return self._mail[rank].popleft()

    def collect(self, value: Any) -> list[Any]:
        """Give the lead every rank's JSON value, and the others nothing."""
        if not self.leads:
            self.send(self.lead, json.dumps(value).encode())
            return []
        return [value if r == self.rank else json.loads(self.receive(r)) for r in range(self.size)]

    def tell(self, value: T) -> T:
        """Give every rank the lead's JSON value."""
        if not self.leads:
            return json.loads(self.receive(self.lead))
        for rank in self.followers:
            self.send(rank, json.dumps(value).encode())
        return value

    def introduce(self) -> None:
        """Learn every rank's host, for messages to name."""
        self.hosts = dict(enumerate(self.tell(self.collect(socket.gethostname()))))

    def together(self, work: Callable[[], T]) -> T:
        """Do some set-up on every rank, and go on only if it went well on all."""
        fault = ""
        try:
            result = work()
        except Exception as error:
            fault = describe(error)
        self.in_touch()
        faults = self.collect(fault)
        first = next(filter(None, faults), "")
        if self.tell(bool(first)):
            ranks = [rank for rank, text in enumerate(faults) if text == first]
            raise Refusal(first and f"{self.name(*ranks)}: {first}")
        return result

    def measure_offsets(self) -> list[Offset]:
        """Give the lead each rank's clock offset, and the others nothing."""
        if not self.leads:
            for _ in range(ROUND_TRIPS):
                self.receive(self.lead)
                self.send(self.lead, repr(time.monotonic()).encode())
            return []
        offsets = [Offset()] * self.size
        for rank in self.followers:
            trips = []
            for _ in range(ROUND_TRIPS):
                asked = time.monotonic()
                self.send(rank, b"")
                trips.append((asked, float(self.receive(rank)), time.monotonic()))
            offsets[rank] = Offset.from_round_trips(trips)
        return offsets

    def wait(self, done: Callable[[], bool], what: str) -> None:
        backoff = Backoff()
        while True:
            self._take_mail()
            if done():
                return
            self.tend()
            self.check_patience(backoff.waited, what)
            backoff.sleep()

    def flush(self) -> None:
        self.wait(lambda: not self._sending, "its last words to leave")

    def in_touch(self) -> None:
        """Note that the lead has just been heard by all, which saves it a sign of life."""
        self._in_touch = time.monotonic()

    def tend(self) -> None:
        """Call often: it answers roll calls, gives signs of life and raises others' faults."""
        now = time.monotonic()
        if now - self._tended < TEND_EVERY_S:
            return
        self._tended = now
        self._take_mail()
        silence = now - self._in_touch
        if self.leads and silence > self.timeout / 3:
            self._call(Word.alive)
        # Followers give up one after another, so the first one's message is the only one.
        elif not self.leads and silence > self.timeout * 4 / 3 + self._turn_s():
            raise Failure(self._silent([self.lead]))

    def check_patience(self, waited: float, what: str) -> None:
        """On the lead, after the timeout, find out who is holding things up."""
        if not self.leads or waited < self.timeout:
            return
        # A collective cannot say whom it lacks, and whoever is late may only be waiting too.
        self._call(Word.roll_call)
        backoff = Backoff()
        while backoff.waited < ROLL_CALL_S and len(self._present) < self.size - 1:
            self._take_mail()
            backoff.sleep()
        if absent := [rank for rank in self.followers if rank not in self._present]:
            raise Failure(self._silent(absent))
        raise Failure(
            f"{self.name(self.rank)} waited {self.timeout:g} s for {what}, though every rank "
            "answers. If the link or a rank is that slow, raise --timeout."
        )

    def abort(self, error: BaseException) -> NoReturn:
        """End the whole job with one message."""
        text = str(error)
        if not isinstance(error, Failure):
            text = f"{self.name(self.rank)}: {describe(error)}"
            if not self.leads:
                self.send(self.lead, text.encode(), Word.failed)
                # The lead closes its record and ends the job; if it does not, this rank must.
                self._linger(3 + self._turn_s())
        print(f"mvmpi: {text}", file=sys.stderr, flush=True)
        for rank in {*range(self.size)} - {self.rank}:
            self.send(rank, b"", Word.stop)
        self._linger(LAST_WORD_S)
        leave(1)

    def _linger(self, seconds: float) -> None:
        """Keep MPI's messages moving, unless told that the job is over."""
        backoff = Backoff()
        while backoff.waited < seconds:
            if self.comm.Iprobe(tag=Word.stop):
                _stop_quietly()
            backoff.sleep()

    def _turn_s(self) -> float:
        return ROLL_CALL_S * (1 + self.followers.index(self.rank))

    def _silent(self, ranks: list[int]) -> str:
        return (
            f"{self.name(*ranks)}: no answer for {self.timeout:g} s. "
            "Check that the host is up and the process is not stuck, or raise --timeout."
        )

    def _call(self, word: Word) -> None:
        self.in_touch()
        for rank in self.followers:
            self.send(rank, b"", word)

    def _take_mail(self) -> None:
        self._sending = [pair for pair in self._sending if not pair[0].Test()]
        status = MPI.Status()
        # Open MPI's probe looks before it makes progress, so news shows only on a second call.
        self.comm.Iprobe()
        while message := self.comm.Improbe(status=status):
            payload = bytearray(status.count)
            request, backoff = message.Irecv(payload), Backoff()
            while not request.Test():
                if backoff.waited > self.timeout:
                    raise Failure(self._silent([status.source]))
                backoff.sleep()
            if status.source == self.lead:
                self.in_touch()
            if status.tag == Word.data:
                self._mail[status.source].append(bytes(payload))
            elif status.tag == Word.failed:
                raise Failure(payload.decode())
            elif status.tag == Word.roll_call:
                self.send(self.lead, b"", Word.here)
            elif status.tag == Word.here:
                self._present.add(status.source)
            elif status.tag == Word.stop:
                _stop_quietly()


def describe(error: BaseException) -> str:
    if isinstance(error, UserError | OSError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (at {place.filename}:{place.lineno})"


def _stop_quietly() -> NoReturn:
    """Stay out of MPI, which would add its own complaint when the first socket closes."""
    time.sleep(3 * LAST_WORD_S)
    leave(1)


def leave(code: int) -> NoReturn:
    """Exit without MPI_Finalize, which would wait for the others; mpirun then ends them."""
    os._exit(code)
