"""A link that steps all ranks of one frame in turn, in one process."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from mvmpi.node.operations import Listen, Operation, Payloads, Receive, Send, point_to_point
from mvmpi.node.protocols import Exchange
from mvmpi.node.role import Answer
from mvmpi.results.tables import Step


def run_locally(exchanges: Sequence[Exchange], root: int) -> tuple[Answer, int]:
    """Give p's answer, with the descriptor from whichever rank ran CNN2, and the payload bytes."""
    mail: dict[tuple[Step, int, int], bytes] = {}
    answers: dict[int, Answer] = {}
    payload_bytes = 0

    def carry_out(rank: int, operation: Operation) -> Payloads | None:
        nonlocal payload_bytes
        if isinstance(operation, Send):
            for receiver, payload in operation.payloads.items():
                mail[operation.step, rank, receiver] = payload
                payload_bytes += len(payload)
            return {}
        senders = operation.senders if isinstance(operation, Receive) else [root]
        if all((operation.step, sender, rank) in mail for sender in senders):
            return {sender: mail.pop((operation.step, sender, rank)) for sender in senders}
        return {} if isinstance(operation, Listen) and root in answers else None

    turns: deque[tuple[int, Operation | None]] = deque((r, None) for r in range(len(exchanges)))
    stuck = 0
    while turns:
        rank, operation = turns.popleft()
        try:
            operation = operation or next(exchanges[rank])
            while True:
                operation = point_to_point(operation, rank, root, len(exchanges))
                if (messages := carry_out(rank, operation)) is None:
                    break
                operation, stuck = exchanges[rank].send(messages), 0
            turns.append((rank, operation))
            stuck += 1
        except StopIteration as stop:
            stuck = 0
            if stop.value:
                answers[rank] = stop.value
        if stuck > len(exchanges):
            raise RuntimeError(f"the protocol is deadlocked: {list(turns)}")
    descriptors = (each.descriptor for each in answers.values() if each.descriptor is not None)
    return replace(answers[root], descriptor=next(descriptors, None)), payload_bytes
