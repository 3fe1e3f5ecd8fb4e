"""The link that carries operations over MPI, counts their bytes and stamps their times."""

from collections.abc import Callable
from math import nan

import numpy as np
from mpi4py import MPI

from mvmpi.node.crew import Crew
from mvmpi.node.mailbox import PROGRESS, Mailbox
from mvmpi.node.operations import (
    Broadcast,
    Gather,
    Operation,
    Payloads,
    Receive,
    Send,
    point_to_point,
)
from mvmpi.node.trace import Trace
from mvmpi.results.tables import Step

Pending = Callable[[], Payloads | None]  # gives the messages once the wait is over

MISSES = 3  # after this many in a row, p takes a rank's messages but does not wait for them


class MpiLink:
    """Sends return at once. Operations that wait must begin in the order of their frames."""

    def __init__(self, crew: Crew, trace: Trace, largest: int, *, collective: bool) -> None:
        self._crew, self._trace, self._collective = crew, trace, collective
        self._rank, self._root, self._size = crew.rank, crew.lead, crew.size
        # A rank may join later frames' gathers before this frame's broadcast, and p after it.
        # Each kind of collective is in frame order on every rank, so each has a communicator.
        self._comms = [self._duplicate() for _ in range(3 if collective else 1)]
        self.box = Mailbox(crew, self._comms[0], largest, self._note)
        self._payload_bytes: dict[int, int] = {}  # for each frame in flight
        if collective:
            # Open the connections that a broadcast relays over before any frame is timed.
            buffer = bytearray(1)
            crew.wait(self._comms[2].Ibcast(buffer, self._root).Test, "a first broadcast")

    def begin(self, frame: int, operation: Operation, until: float) -> Pending:
        """Any wait for direct messages ends at the time `until`."""
        if self._collective and isinstance(operation, Gather) and operation.size:
            return self._gather(frame, operation, operation.size)
        if self._collective and isinstance(operation, Broadcast):
            return self._broadcast(frame, operation)
        direct = point_to_point(operation, self._rank, self._root, self._size)
        if isinstance(direct, Send):
            for rank, payload in direct.payloads.items():
                self.box.send(rank, frame, direct.step, payload)
            return dict
        if isinstance(direct, Receive):
            return self._receive(frame, direct, until)
        return self._listen(frame, direct.step, until)

    def waits(self, operation: Operation) -> bool:
        if isinstance(operation, Gather):
            return self._rank == self._root
        if isinstance(operation, Broadcast):
            return self._rank != self._root
        return not isinstance(operation, Send)

    def end(self, frame: int) -> int:
        """Drop whatever else comes for a frame, and give its payload bytes."""
        self.box.forget(frame)
        return self._payload_bytes.pop(frame, 0)

    def announce(self, answered: int) -> None:
        """On p: let the others move on, and end their wait for frames that did not need them."""
        self.box.answered = answered
        for rank in self._crew.followers:
            self.box.send(rank, answered, PROGRESS, b"")
        self._crew.in_touch()

    def close(self) -> None:
        self.box.close()
        for comm in self._comms:
            comm.Free()

    def _receive(self, frame: int, receive: Receive, until: float) -> Pending:
        box, step, dead = self.box, receive.step, self._crew.dead

        def arrived() -> Payloads | None:
            box.hear()
            mail = box.mail.get(frame, {})
            missing = [rank for rank in receive.senders if (step, rank) not in mail]
            expected = any(box.misses[rank] < MISSES and rank not in dead for rank in missing)
            if expected and self._trace.clock.now() < until:
                return None
            box.misses.update(missing)
            return {rank: mail.pop((step, rank)) for rank in receive.senders if rank not in missing}

        return arrived

    def _listen(self, frame: int, step: Step, until: float) -> Pending:
        box, key = self.box, (step, self._root)

        def arrived() -> Payloads | None:
            if self._trace.clock.now() > until:
                return {}
            if key not in box.mail.get(frame, ()) and box.passed <= frame:
                box.hear()
            if key in box.mail.get(frame, ()):
                return {self._root: box.mail[frame].pop(key)}
            return {} if box.passed > frame else None

        return arrived

    def _gather(self, frame: int, gather: Gather, size: int) -> Pending:
        # Igather sends straight to p. Open MPI's blocking Gather relays, so bytes cross twice.
        if self._rank != self._root:
            self._note(frame, gather.step, self._rank, self._root, size, True)
            self._crew.keep(
                self._comms[1].Igather(gather.payload, None, self._root), gather.payload
            )
            return dict
        buffers = np.empty((self._size, size), np.uint8)
        request = self._comms[1].Igather(MPI.IN_PLACE, buffers, self._root)
        senders = self._crew.followers

        def arrived() -> Payloads | None:
            if not request.Test():
                return None
            now = self._trace.clock.now()
            for rank in senders:
                self._note(frame, gather.step, rank, self._root, size, True, now)
            return {rank: buffers[rank].tobytes() for rank in senders}

        return arrived

    def _broadcast(self, frame: int, broadcast: Broadcast) -> Pending:
        if self._rank == self._root:
            now = self._trace.clock.now()
            for rank in self._crew.followers:
                self._note(frame, broadcast.step, self._root, rank, broadcast.size, True, now)
            self._crew.keep(self._comms[2].Ibcast(broadcast.payload, self._root), broadcast.payload)
            return dict
        buffer = bytearray(broadcast.size)
        request = self._comms[2].Ibcast(buffer, self._root)

        def arrived() -> Payloads | None:
            if not request.Test():
                return None
            self._note(frame, broadcast.step, self._root, self._rank, broadcast.size, True)
            return {self._root: bytes(buffer)}

        return arrived

    def _note(
        self,
        frame: int,
        step: int,
        sender: int,
        receiver: int,
        size: int,
        collective: bool = False,
        now: float | None = None,
    ) -> None:
        """Stamp this rank's end of a message; the other end's time is in that rank's trace."""
        now = self._trace.clock.now() if now is None else now
        seats = self._crew.seats
        sent, received = (now, nan) if sender == self._rank else (nan, now)
        self._trace.messages.append(
            (frame, step, seats[sender], seats[receiver], size, sent, received, collective)
        )
        if frame >= self.box.oldest:
            self._payload_bytes[frame] = self._payload_bytes.get(frame, 0) + size

    def _duplicate(self) -> MPI.Intracomm:
        comm, request = self._crew.comm.Idup()
        self._crew.wait(request.Test, "a communicator")
        return comm
