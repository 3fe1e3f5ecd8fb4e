"""Who sends what to whom.

A protocol is one rank's part in one frame. It yields operations, is sent back the messages they
brought, and returns the answer on p and on the rank that ran CNN2. Any view may be missing, p's
too: its rank sends an empty message, or under a deadline may send none in time.
"""

import struct
from collections.abc import Callable, Generator
from functools import cache

import numpy as np

from mvmpi.node.operations import Broadcast, Gather, Listen, Operation, Payloads, Receive, Send
from mvmpi.node.role import NO_ANSWER, Answer, Role
from mvmpi.results.tables import Step

Read = Callable[[], np.ndarray | None]
Exchange = Generator[Operation, Payloads, Answer | None]
Protocol = Callable[[Role, Read], Exchange]
Rows = dict[int, np.ndarray]  # summaries by rank: p's first, then by view, which settles ties

STRENGTH = struct.Struct("<f")
ANSWER = struct.Struct("<If")
# The shares of a deadline by which p stops waiting, leaving time for what must follow.
FIRST_ROUND, LAST_ROUND = 0.6, 0.9


def gather(role: Role, read: Read) -> Exchange:
    """Every rank sends p its summary, and p classifies."""
    maps, summary = _look(role, read)
    rows = yield from _gather_summaries(role, summary, LAST_ROUND)
    return _classify(role, maps, rows) if role.is_root else None


def select(role: Role, read: Read) -> Exchange:
    """p picks a view for each map from the summaries, then fetches just those maps."""
    maps, summary = _look(role, read)
    rows = yield from _gather_summaries(role, summary, FIRST_ROUND)
    count, elements = role.backbone.maps, role.backbone.elements

    if not role.is_root:
        told = Broadcast(Step.winners, b"", count) if role.as_published else Listen(Step.winners)
        if maps is not None and (heard := (yield told)):
            named = np.frombuffer(heard[role.root], np.uint8)
            won = named == role.rank if role.as_published else np.unpackbits(named, count=count) > 0
            if won.any():
                yield Send(Step.maps, {role.root: role.encode(role.wire, maps[won])})
        return None

    if not rows:
        return NO_ANSWER
    winners, digest = role.decide(rows)
    wins = {rank: won for rank in rows if rank != role.root and (won := winners == rank).any()}
    if role.as_published:
        yield Broadcast(Step.winners, winners.tobytes(), count)
    else:
        yield Send(Step.winners, {rank: np.packbits(won).tobytes() for rank, won in wins.items()})
    messages = yield Receive(Step.maps, list(wins), LAST_ROUND)
    if len(messages) < len(wins):
        # Without a winner's maps, the only set of views that p has in full is its own.
        return _decide_alone(role, maps, _own_row(role, summary))
    fetched = {rank: np.empty(won.sum() * elements, np.float32) for rank, won in wins.items()}
    role.decode(role.wire, messages, fetched)
    pooled = np.empty((count, elements), np.float32) if maps is None else maps.copy()
    for rank, won in wins.items():
        pooled[won] = fetched[rank].reshape(-1, elements)
    return role.cnn2(pooled, digest, list(rows))


def hand_off(role: Role, read: Read) -> Exchange:
    """The rank with the strongest view classifies, with p's digest of the other views."""
    maps, summary = _look(role, read)
    length, mine = role.entry.summary_length - 1, b""
    if summary is not None and not role.is_root:
        # The strength is on another scale than the features, so it always travels as float32.
        mine = STRENGTH.pack(summary[-1]) + role.encode(role.wire, summary[:-1])
    size = STRENGTH.size + role.wire.limit(length) if role.wire.fixed else None
    messages = yield Gather(Step.summary, mine, size, FIRST_ROUND)

    if not role.is_root:
        if maps is None:
            return None
        named = {role.root: bytes([role.rank])}
        if role.as_published and (yield Broadcast(Step.dominant, b"", 1)) != named:
            return None
        if not (heard := (yield Listen(Step.digest))):
            return None
        digest = np.empty(length, np.float32)
        role.decode(role.wire, heard, {role.root: digest})
        answer = role.cnn2(maps, digest, [role.rank])
        yield Send(Step.answer, {role.root: _pack_answer(role, answer)})
        return answer

    rows = _blank_rows(role, messages)
    bodies = {rank: messages[rank][STRENGTH.size :] for rank in rows}
    role.decode(role.wire, bodies, {rank: row[:-1] for rank, row in rows.items()})
    for rank, row in rows.items():
        (row[-1],) = STRENGTH.unpack_from(messages[rank])
    if not (rows := _own_row(role, summary) | rows):
        return NO_ANSWER
    chosen, digest = role.decide(rows)
    dominant = int(chosen)
    if role.as_published:
        yield Broadcast(Step.dominant, bytes([dominant]), 1)
    if dominant == role.root:
        return role.cnn2(maps, digest, list(rows))
    yield Send(Step.digest, {dominant: role.encode(role.wire, digest)})
    if heard := (yield Receive(Step.answer, [dominant], LAST_ROUND)):
        return _unpack_answer(heard[dominant], list(rows))
    if summary is None:
        return NO_ANSWER
    # Among the views no stronger than its own, p is the dominant one.
    return _decide_alone(role, maps, {r: row for r, row in rows.items() if row[-1] <= summary[-1]})


def poll(role: Role, read: Read) -> Exchange:
    """p asks more ranks for their summaries, in stages, until it is sure enough."""
    if not role.is_root:
        if (yield Listen(Step.ask)):
            yield Send(Step.summary, {role.root: _encoded(role, _look(role, read)[1])})
        return None

    maps, summary = _look(role, read)
    rows = _own_row(role, summary)
    answer = _classify(role, maps, rows)
    stages = poll_stages(role.root, role.size)
    for turn, asked in enumerate(stages, start=2):
        if rows and answer.confidence >= role.sure_enough:
            break
        yield Send(Step.ask, dict.fromkeys(asked, b""))
        messages = yield Receive(Step.summary, asked, LAST_ROUND * turn / (len(stages) + 1))
        rows |= _decoded(role, messages)
        answer = _classify(role, maps, rows)
    return answer


@cache
def poll_stages(root: int, size: int) -> list[list[int]]:
    """List who is asked at each stage, so that p has 3, 6, 12, ... views spread round the ring."""
    stages: list[list[int]] = []
    heard, wanted = {root}, 3
    while len(heard) < size:
        ring = {(root + index * size // wanted) % size for index in range(wanted)}
        stages.append(sorted(ring - heard))
        heard, wanted = heard | ring, 2 * wanted
    return stages


def _look(role: Role, read: Read) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Give this rank's maps and their summary, if it has a view."""
    if (image := read()) is None:
        return None, None
    maps = role.cnn1(image)
    return maps, role.summarise(maps)


def _gather_summaries(
    role: Role, summary: np.ndarray | None, share: float
) -> Generator[Operation, Payloads, Rows]:
    wire, mine = role.summary_wire, b"" if role.is_root else _encoded(role, summary)
    size = wire.limit(role.entry.summary_length) if wire.fixed else None
    messages = yield Gather(Step.summary, mine, size, share)
    return _own_row(role, summary) | _decoded(role, messages) if role.is_root else {}


def _encoded(role: Role, summary: np.ndarray | None) -> bytes:
    return b"" if summary is None else role.encode(role.summary_wire, summary)


def _decoded(role: Role, messages: Payloads) -> Rows:
    rows = _blank_rows(role, messages)
    role.decode(role.summary_wire, messages, rows)
    return rows


def _own_row(role: Role, summary: np.ndarray | None) -> Rows:
    return {} if summary is None else {role.root: summary}


def _blank_rows(role: Role, messages: Payloads) -> Rows:
    ranks = sorted(filter(messages.get, messages), key=role.view_of_rank.__getitem__)
    blanks = np.empty((len(ranks), role.entry.summary_length), np.float32)
    return dict(zip(ranks, blanks, strict=True))


def _classify(role: Role, maps: np.ndarray | None, rows: Rows) -> Answer:
    if not rows or (maps is None and role.needs_own_view):
        return NO_ANSWER
    return role.cnn2(maps, np.array(list(rows.values())), list(rows))


def _decide_alone(role: Role, maps: np.ndarray | None, rows: Rows) -> Answer:
    """Answer from views among which p's own maps are all that CNN2 needs."""
    if not rows:
        return NO_ANSWER
    chosen, digest = role.decide(rows)
    return role.cnn2(maps, digest, list(rows)) if (chosen == role.root).all() else NO_ANSWER


def _pack_answer(role: Role, answer: Answer) -> bytes:
    message = ANSWER.pack(answer.label, answer.confidence)
    if role.choices.descriptors and answer.descriptor is not None:
        message += answer.descriptor.astype("<f4").tobytes()
    return message


def _unpack_answer(message: bytes, ranks: list[int]) -> Answer:
    label, confidence = ANSWER.unpack_from(message)
    descriptor = np.frombuffer(message, "<f4", offset=ANSWER.size)
    return Answer(label, confidence, ranks, None, descriptor if descriptor.size else None)


PROTOCOLS: dict[str, Protocol] = {
    "gather": gather,
    "select": select,
    "hand_off": hand_off,
    "poll": poll,
}
