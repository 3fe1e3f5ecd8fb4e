"""Direct messages between p and the other ranks. Each names its frame, so none enters another."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

from mvmpi.node.crew import Crew

STEPS = 8
PROGRESS = STEPS - 1

Note = Callable[[int, int, int, int, int], None]  # frame, step, sender, receiver, bytes


class Mailbox:
    """One receive is always posted for each peer, so a stalled one holds up no other."""

    def __init__(self, crew: Crew, comm: MPI.Intracomm, largest: int, note: Note) -> None:
        self._crew, self._comm, self._note = crew, comm, note
        # Tags wrap round: after 268 million frames in Open MPI, and a million or more in MPICH.
        self._frames = (MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) + 1) // STEPS  # type: ignore[operator]
        self._peers = crew.followers if crew.leads else [crew.lead]
        self._buffers = [np.empty(largest, np.uint8) for _ in self._peers]
        self._requests = [
            comm.Irecv(*pair) for pair in zip(self._buffers, self._peers, strict=True)
        ]
        self._status = MPI.Status()
        self.mail: dict[int, dict[tuple[int, int], bytes]] = {}  # by frame, then step and sender
        self.oldest = 0  # this rank is done with earlier frames
        self.answered = 0  # the frames that p has said it is done with
        self.passed = 0  # p will send this rank nothing more about earlier frames
        self.misses: Counter[int] = Counter()  # waits in vain for a rank, since its last message

    def send(self, rank: int, frame: int, step: int, payload: bytes) -> None:
        if not self._crew.is_lost(rank):
            tag = frame % self._frames * STEPS + step
            if step != PROGRESS:  # first, since the receiver may run before the send returns
                self._note(frame, step, self._crew.rank, rank, len(payload))
            self._crew.post(self._comm, payload, rank, tag)

    def hear(self) -> None:
        # Open MPI's Testany looks before it makes progress, so news shows on a second call.
        while self._take_one() or self._take_one():
            pass

    def forget(self, frame: int) -> None:
        self.mail.pop(frame, None)
        self.oldest = frame + 1

    def close(self) -> None:
        for request in filter(None, self._requests):
            request.Cancel()
            request.Wait()

    def _take_one(self) -> bool:
        try:
            index, _ = MPI.Request.Testany(self._requests, self._status)
        except MPI.Exception as error:
            self._crew.mourn(error)
            return True
        if index == MPI.UNDEFINED:
            return False
        sender, size, half = self._peers[index], self._status.count, self._frames // 2
        number, step = divmod(self._status.tag, STEPS)
        frame = self.oldest + (number - self.oldest + half) % self._frames - half
        self._crew.heard_from(sender)
        self.passed, self.misses[sender] = max(self.passed, frame), 0
        if step == PROGRESS:
            self.answered = frame
        else:
            self._note(frame, step, sender, self._crew.rank, size)
            if frame >= self.oldest:
                self.mail.setdefault(frame, {})[step, sender] = self._buffers[index][
                    :size
                ].tobytes()
        self._requests[index] = self._comm.Irecv(self._buffers[index], sender)
        return True
