"""Words between ranks besides frames: sending them, and telling who is still there.

One rank leads: rank 0 until the options are agreed, then p.
"""

import json
import os
import socket
import time
from collections import defaultdict, deque
from collections.abc import Callable
from enum import IntEnum
from typing import NoReturn

from mpi4py import MPI

from mvmpi.errors import Failure
from mvmpi.node.clock import Backoff

TEND_EVERY_S = 0.05
ATTENTIVE_EVERY_S = 3e-4
ROLL_CALL_S = 2.0
SET_UP_TIMEOUT_S = 10.0
LAST_WORD_S = 0.3
OWN_STALL_S = 1.0


class Word(IntEnum):
    data = 0
    failed = 1
    alive = 2
    roll_call = 3
    here = 4
    stop = 5
    time = 6
    enough = 7


class Post:
    def __init__(self, comm: MPI.Intracomm) -> None:
        self.comm = comm
        self.rank, self.size = comm.rank, comm.size
        self.lead = 0
        self.timeout = SET_UP_TIMEOUT_S
        self.hosts = {self.rank: socket.gethostname()}
        self.seats = list(range(self.size))  # each rank's number in the run, which a restart keeps
        self.tolerant = False  # whether the lead goes on without a rank
        self.dead: set[int] = set()
        self.chores: list[Callable[[], None]] = []
        self.attentive_until = 0.0
        self.handlers: dict[int, Callable[[int, bytes], None]] = {
            Word.data: lambda rank, payload: self._mail[rank].append(payload),
            Word.failed: _raise_failure,
            Word.roll_call: lambda *_: self.send(self.lead, b"", Word.here),
            Word.stop: lambda *_: stop_quietly(),
        }
        self._mail: dict[int, deque[bytes]] = defaultdict(deque)
        self._sending: list[tuple[MPI.Request, bytes]] = []
        self._tended = self._in_touch = time.monotonic()
        self._heard = [self._tended] * self.size

    @property
    def leads(self) -> bool:
        return self.rank == self.lead

    @property
    def followers(self) -> list[int]:
        return [rank for rank in range(self.size) if rank != self.lead]

    def name(self, *ranks: int) -> str:
        hosts = [f" on {self.hosts[rank]}" if rank in self.hosts else "" for rank in ranks]
        names = [f"rank {self.seats[rank]}{host}" for rank, host in zip(ranks, hosts, strict=True)]
        return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

    # Sending

    def send(self, rank: int, payload: bytes, word: Word = Word.data) -> None:
        self.post(self.comm, payload, rank, word)

    def post(self, comm: MPI.Intracomm, payload: bytes, rank: int, tag: int) -> None:
        try:
            self.keep(comm.Isend(payload, rank, tag), payload)
        except MPI.Exception as error:
            self.mourn(error)

    def keep(self, request: MPI.Request, payload: bytes) -> None:
        """MPI reads a message's bytes until its request is over."""
        self._sending.append((request, payload))

    def sending(self) -> bool:
        """Push on the sends that are not over, and say whether any is left."""
        if self._sending:
            self._sending = [pair for pair in self._sending if not self._is_over(pair[0])]
        return bool(self._sending)

    def flush(self) -> None:
        self.wait(lambda: not self.sending(), "its last words to leave")

    def receive(self, rank: int) -> bytes:
        self.wait(lambda: bool(self._mail[rank]), f"a word from {self.name(rank)}")
        return self._mail[rank].popleft()

    # Waiting, and signs of life

    def begin(self, timeout: float, *, tolerant: bool) -> None:
        """End the set-up, in which ranks wait their turns in silence."""
        self.timeout, self.tolerant = timeout, tolerant
        self._tended = self._in_touch = time.monotonic()
        self._heard = [self._tended] * self.size

    def wait(self, done: Callable[[], bool], what: str) -> None:
        backoff = Backoff()
        while True:
            self._take_mail()
            if done():
                return
            self.tend()
            self.check_patience(backoff.waited, what)
            backoff.sleep()

    @property
    def rest_s(self) -> float:
        """The longest that this rank may go without `tend`."""
        return ATTENTIVE_EVERY_S if time.monotonic() < self.attentive_until else TEND_EVERY_S

    def tend(self) -> None:
        """Call often: it answers roll calls, gives signs of life and raises others' faults."""
        now = time.monotonic()
        if (gap := now - self._tended) < self.rest_s:
            return
        if self.tolerant and gap > OWN_STALL_S:  # the silence was this rank's, not the others'
            self._heard = [heard + gap for heard in self._heard]
            self._in_touch += gap
        self._tended = now
        self._take_mail()
        for chore in self.chores:
            chore()
        silence = now - self._in_touch
        if self.leads and silence > self.timeout / 3:
            self._call(Word.alive)
        # Followers give up one after another, so the first one's message is the only one.
        elif not self.leads and silence > self.timeout * 4 / 3 + self.turn_s:
            raise self._silent([self.lead])

    def in_touch(self) -> None:
        """Note that the lead has just been heard by all, which saves it a sign of life."""
        self._in_touch = time.monotonic()

    def heard_from(self, rank: int) -> None:
        self._heard[rank] = time.monotonic()
        if rank == self.lead:
            self.in_touch()

    def silence_of(self, rank: int) -> float:
        return time.monotonic() - self._heard[rank]

    def is_lost(self, rank: int) -> bool:
        """Nothing is sent to such a rank, since it would only pile up, until it speaks again."""
        return self.tolerant and (rank in self.dead or self.silence_of(rank) > self.timeout)

    def check_patience(self, waited: float, what: str) -> None:
        """On the lead, after the timeout, find out who is holding things up."""
        if not self.leads or waited < self.timeout:
            return
        # A collective cannot say whom it lacks, and whoever is late may only be waiting too.
        self._call(Word.roll_call)
        backoff, absent = Backoff(), self.followers
        while backoff.waited < ROLL_CALL_S and absent:
            self._take_mail()
            absent = [rank for rank in absent if self.silence_of(rank) > backoff.waited]
            backoff.sleep()
        if absent:
            raise self._silent(absent)
        raise Failure(
            f"{self.name(self.rank)} waited {self.timeout:g} s for {what}, though every rank "
            "answers. If the link or a rank is that slow, raise --timeout."
        )

    def mourn(self, error: MPI.Exception) -> None:
        """Take in MPI's news, under `--with-ft ulfm`, that a process has died."""
        if error.error_class not in (MPI.ERR_PROC_FAILED, MPI.ERR_PROC_FAILED_PENDING):
            raise error
        self.comm.Ack_failed()
        failed = self.comm.Get_failed()
        news = {*failed.Translate_ranks(None, self.comm.group)} - self.dead
        failed.Free()
        self.dead |= news
        if self.lead in news and self.rank != min({*range(self.size)} - self.dead):
            stop_quietly()
        if self.lead in news or (news and self.leads and not self.tolerant):
            raise Failure(f"{self.name(*sorted(news))}: the process died.")

    @property
    def turn_s(self) -> float:
        """How long this follower lets the others go first."""
        return ROLL_CALL_S * (1 + self.followers.index(self.rank))

    def _silent(self, ranks: list[int]) -> Failure:
        return Failure(
            f"{self.name(*ranks)}: no answer for {self.timeout:g} s to {self.name(self.rank)}. "
            "Check the hosts, their link and that no process is stuck, or raise --timeout."
        )

    def _call(self, word: Word) -> None:
        self.in_touch()
        for rank in self.followers:
            if not self.is_lost(rank):
                self.send(rank, b"", word)

    def _is_over(self, request: MPI.Request) -> bool:
        try:
            return request.Test()
        except MPI.Exception as error:
            self.mourn(error)
            return True

    def _take_mail(self) -> None:
        self.sending()
        status = MPI.Status()
        try:
            # Open MPI's probe looks before it makes progress, so news shows only on a second call.
            self.comm.Iprobe()
            while message := self.comm.Improbe(status=status):
                payload = bytearray(status.count)
                request, backoff = message.Irecv(payload), Backoff()
                while not request.Test():
                    if backoff.waited > self.timeout:
                        raise self._silent([status.source])
                    backoff.sleep()
                self.heard_from(status.source)
                if handler := self.handlers.get(status.tag):
                    handler(status.source, bytes(payload))
        except MPI.Exception as error:
            self.mourn(error)


def _raise_failure(_: int, payload: bytes) -> NoReturn:
    raise Failure(*json.loads(payload))


def stop_quietly() -> NoReturn:
    """Stay out of MPI, which would add its own complaint when the first socket closes."""
    time.sleep(3 * LAST_WORD_S)
    leave(1)


def leave(code: int) -> NoReturn:
    """Exit without MPI_Finalize, which would wait for the others; mpirun then ends them."""
    os._exit(code)
