"""What a protocol may ask of a link. Every message has p at one end.

Under a deadline, p waits for a `share` of it, and gets back only the messages that came by then.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mvmpi.results.tables import Step

Payloads = dict[int, bytes]  # by the rank at the other end


@dataclass(slots=True)
class Gather:
    """Every other rank sends p a message, of `size` bytes if that is known beforehand."""

    step: Step
    payload: bytes
    size: int | None
    share: float = 1.0


@dataclass(slots=True)
class Broadcast:
    """p sends every other rank the same `size` bytes."""

    step: Step
    payload: bytes
    size: int


@dataclass(slots=True)
class Send:
    step: Step
    payloads: Payloads


@dataclass(slots=True)
class Receive:
    """p waits for a message from each sender."""

    step: Step
    senders: Sequence[int]
    share: float


@dataclass(slots=True)
class Listen:
    """Wait for p's message; nothing comes back if p ends the frame without sending one."""

    step: Step


Operation = Gather | Broadcast | Send | Receive | Listen


def point_to_point(operation: Operation, rank: int, root: int, size: int) -> Operation:
    """Give one rank's part in a collective as direct messages."""
    if not isinstance(operation, Gather | Broadcast):
        return operation
    step = operation.step
    if rank != root:
        gathering = isinstance(operation, Gather)
        return Send(step, {root: operation.payload}) if gathering else Listen(step)
    others = [other for other in range(size) if other != root]
    if isinstance(operation, Gather):
        return Receive(step, others, operation.share)
    return Send(step, dict.fromkeys(others, operation.payload))
