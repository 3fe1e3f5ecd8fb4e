"""The link that carries operations over MPI, counts their bytes and stamps their times."""

from collections.abc import Callable
from math import nan

import numpy as np
from mpi4py import MPI

from mvmpi.node.crew import Crew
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

Pending = Callable[[], Payloads | None]  # gives the messages once they have all come

# A tag names a frame and a step within 32,767, the most that every MPI allows.
STEPS, FRAMES = 8, 4096
PROGRESS = STEPS - 1
INBOX_BYTES = 1 << 20


class MpiLink:
    """Sends return at once. Operations that wait must begin in the order of their frames."""

    def __init__(self, crew: Crew, root: int, trace: Trace, *, collective: bool) -> None:
        self._crew, self._root, self._trace, self._collective = crew, root, trace, collective
        self._rank, self._size = crew.rank, crew.size
        # A rank may join later frames' gathers before this frame's broadcast, and p after it.
        # Each kind of collective is in frame order on every rank, so each has a communicator.
        self._direct, self._gathers, self._broadcasts = (self._duplicate() for _ in range(3))
        self._sending: list[tuple[MPI.Request, bytes]] = []  # MPI reads the bytes until it is done
        self.payload_bytes: dict[int, int] = {}  # on p, for each frame in flight
        self.answered = 0  # the frames that p has said it is done with
        self._passed = 0  # p will send this rank nothing more about earlier frames
        self._heard: dict[tuple[int, int], bytes] = {}
        if self._rank != root:
            self._inbox = np.empty(INBOX_BYTES, np.uint8)
            self._next = self._direct.Irecv(self._inbox, root)
            self._status = MPI.Status()
        if collective:
            self._connect()

    def begin(self, frame: int, operation: Operation) -> Pending:
        if self._collective and isinstance(operation, Gather) and operation.exactly:
            return self._gather(frame, operation)
        if self._collective and isinstance(operation, Broadcast):
            return self._broadcast(frame, operation)
        direct = point_to_point(operation, self._rank, self._root, self._size)
        if isinstance(direct, Send):
            return self._send(frame, direct)
        if isinstance(direct, Receive):
            return self._receive(frame, direct)
        return self._listen(frame, direct.step)

    def waits(self, operation: Operation) -> bool:
        if isinstance(operation, Gather):
            return self._rank == self._root
        if isinstance(operation, Broadcast):
            return self._rank != self._root
        return not isinstance(operation, Send)

    def announce(self, answered: int) -> None:
        """On p: let the others move on, and end their wait for frames that did not need them."""
        self.answered = answered
        for rank in self._crew.followers:
            self._sending.append((self._direct.Isend(b"", rank, _tag(answered, PROGRESS)), b""))
        self._crew.in_touch()

    def hear(self) -> None:
        """Away from p: take in whatever p has sent."""
        while self._next.Test(self._status):
            number, step = divmod(self._status.tag, STEPS)
            frame = self.answered + (number - self.answered) % FRAMES
            self._passed = max(self._passed, frame)
            if step == PROGRESS:
                self.answered = frame
                self._crew.in_touch()
            else:
                size = self._status.count
                self._heard[frame, step] = self._inbox[:size].tobytes()
                self._note(frame, step, self._root, self._rank, size, False)
            self._next = self._direct.Irecv(self._inbox, self._root)

    def sending(self) -> bool:
        """Push on the sends that are not over, and say whether any is left."""
        if self._sending:
            self._sending = [pair for pair in self._sending if not pair[0].Test()]
        return bool(self._sending)

    def close(self) -> None:
        self._crew.wait(lambda: not self.sending(), "its last messages to leave")
        if self._rank != self._root:
            self._next.Cancel()
            self._next.Wait()
        for comm in self._direct, self._gathers, self._broadcasts:
            comm.Free()

    def _send(self, frame: int, send: Send) -> Pending:
        tag = _tag(frame, send.step)
        for rank, payload in send.payloads.items():
            self._note(frame, send.step, self._rank, rank, len(payload), False)
            self._sending.append((self._direct.Isend(payload, rank, tag), payload))
        return dict

    def _receive(self, frame: int, receive: Receive) -> Pending:
        senders, tag = receive.senders, _tag(frame, receive.step)
        buffers = np.empty((len(senders), receive.limit), np.uint8)
        requests = [self._direct.Irecv(*pair, tag) for pair in zip(buffers, senders, strict=True)]
        statuses: list[MPI.Status] = []
        messages: Payloads = {}

        def arrived() -> Payloads | None:
            # Open MPI's Testsome looks before it makes progress, so news shows on a second call.
            done = MPI.Request.Testsome(requests, statuses) or MPI.Request.Testsome(
                requests, statuses
            )
            for index, status in zip(done or (), statuses, strict=False):
                messages[senders[index]] = buffers[index, : status.count].tobytes()
                self._note(frame, receive.step, senders[index], self._rank, status.count, False)
            return messages if len(messages) == len(senders) else None

        return arrived

    def _listen(self, frame: int, step: Step) -> Pending:
        def arrived() -> Payloads | None:
            if (frame, step) not in self._heard and self._passed <= frame:
                self.hear()
            if (frame, step) in self._heard:
                return {self._root: self._heard.pop((frame, step))}
            return {} if self._passed > frame else None

        return arrived

    def _gather(self, frame: int, gather: Gather) -> Pending:
        # Igather sends straight to p. Open MPI's blocking Gather relays, so bytes cross twice.
        if self._rank != self._root:
            self._note(frame, gather.step, self._rank, self._root, gather.limit, True)
            request = self._gathers.Igather(gather.payload, None, self._root)
            self._sending.append((request, gather.payload))
            return dict
        buffers = np.empty((self._size, gather.limit), np.uint8)
        request = self._gathers.Igather(MPI.IN_PLACE, buffers, self._root)
        senders = self._crew.followers

        def arrived() -> Payloads | None:
            if not request.Test():
                return None
            now = self._trace.clock.now()
            for rank in senders:
                self._note(frame, gather.step, rank, self._root, gather.limit, True, now)
            return {rank: buffers[rank].tobytes() for rank in senders}

        return arrived

    def _broadcast(self, frame: int, broadcast: Broadcast) -> Pending:
        if self._rank == self._root:
            now = self._trace.clock.now()
            for rank in self._crew.followers:
                self._note(frame, broadcast.step, self._root, rank, broadcast.size, True, now)
            request = self._broadcasts.Ibcast(broadcast.payload, self._root)
            self._sending.append((request, broadcast.payload))
            return dict
        buffer = bytearray(broadcast.size)
        request = self._broadcasts.Ibcast(buffer, self._root)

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
        collective: bool,
        now: float | None = None,
    ) -> None:
        """Stamp this rank's end of a message; the other end's time is in that rank's trace."""
        now = self._trace.clock.now() if now is None else now
        sent, received = (now, nan) if sender == self._rank else (nan, now)
        self._trace.messages.append(
            (frame, step, sender, receiver, size, sent, received, collective)
        )
        if self._rank == self._root:
            self.payload_bytes[frame] = self.payload_bytes.get(frame, 0) + size

    def _duplicate(self) -> MPI.Intracomm:
        comm, request = self._crew.comm.Idup()
        self._crew.wait(request.Test, "a communicator")
        return comm

    def _connect(self) -> None:
        """Open the connections that a broadcast relays over before any frame is timed."""
        buffer = bytearray(1)
        self._crew.wait(self._broadcasts.Ibcast(buffer, self._root).Test, "a first broadcast")


def _tag(frame: int, step: int) -> int:
    return frame % FRAMES * STEPS + step
