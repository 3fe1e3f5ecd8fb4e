"""Who sends what to whom.

A protocol is one rank's part in one frame. It yields operations, is sent back the messages they
brought, and returns the answer on p and on the rank that ran CNN2.
"""

import struct
from collections.abc import Callable, Generator
from functools import cache

import numpy as np

from mvmpi.node.operations import Broadcast, Gather, Listen, Operation, Payloads, Receive, Send
from mvmpi.node.role import Answer, Role
from mvmpi.results.tables import Step

Read = Callable[[], np.ndarray]
Exchange = Generator[Operation, Payloads, Answer | None]
Protocol = Callable[[Role, Read], Exchange]

STRENGTH = struct.Struct("<f")
ANSWER = struct.Struct("<If")


def gather(role: Role, read: Read) -> Exchange:
    """Every rank sends p its summary, and p classifies."""
    maps = role.cnn1(read())
    summaries = yield from _gather_summaries(role, role.summarise(maps))
    return role.cnn2(maps, summaries, role.order) if role.is_root else None


def select(role: Role, read: Read) -> Exchange:
    """p picks a view for each map from the summaries, then fetches just those maps."""
    maps = role.cnn1(read())
    summaries = yield from _gather_summaries(role, role.summarise(maps))
    count, elements = maps.shape

    if not role.is_root:
        if role.as_published:
            heard = yield Broadcast(Step.winners, b"", count)
            won = np.frombuffer(heard[role.root], np.uint8) == role.rank
        elif heard := (yield Listen(Step.winners)):
            won = np.unpackbits(np.frombuffer(heard[role.root], np.uint8), count=count).view(bool)
        else:
            return None
        if won.any():
            yield Send(Step.maps, {role.root: role.encode(role.wire, maps[won])})
        return None

    rows, digest = role.decide(summaries)
    winners = np.array(role.order, np.uint8)[rows]
    wins = {rank: won for rank in role.others if (won := winners == rank).any()}
    if role.as_published:
        yield Broadcast(Step.winners, winners.tobytes(), count)
    else:
        yield Send(Step.winners, {rank: np.packbits(won).tobytes() for rank, won in wins.items()})
    fetched = {rank: np.empty(won.sum() * elements, np.float32) for rank, won in wins.items()}
    messages = yield Receive(Step.maps, list(wins), role.wire.limit(maps.size))
    role.decode(role.wire, messages, fetched)
    pooled = maps.copy()
    for rank, won in wins.items():
        pooled[won] = fetched[rank].reshape(-1, elements)
    return role.cnn2(pooled, digest, role.order)


def hand_off(role: Role, read: Read) -> Exchange:
    """The rank with the strongest view classifies, with p's digest of the other views."""
    maps = role.cnn1(read())
    summary = role.summarise(maps)
    # The strength is on another scale than the features, so it always travels as float32.
    features, strength = summary[:-1], summary[-1]
    mine = b"" if role.is_root else STRENGTH.pack(strength) + role.encode(role.wire, features)
    limit = role.wire.limit(len(features))
    messages = yield Gather(Step.summary, mine, STRENGTH.size + limit, role.wire.fixed)

    if not role.is_root:
        if (
            role.as_published
            and (yield Broadcast(Step.dominant, b"", 1))[role.root][0] != role.rank
        ):
            return None
        if not (heard := (yield Listen(Step.digest))):
            return None
        digest = np.empty_like(features)
        role.decode(role.wire, heard, {role.root: digest})
        answer = role.cnn2(maps, digest, role.order)
        yield Send(Step.answer, {role.root: _pack_answer(role, answer)})
        return answer

    summaries, row_of = _rows(role, summary)
    summaries[1:, -1] = [STRENGTH.unpack_from(messages[rank])[0] for rank in role.others]
    bodies = {rank: message[STRENGTH.size :] for rank, message in messages.items()}
    role.decode(role.wire, bodies, {rank: row[:-1] for rank, row in row_of.items()})
    row, digest = role.decide(summaries)
    dominant = role.order[row]
    if role.as_published:
        yield Broadcast(Step.dominant, bytes([dominant]), 1)
    if dominant == role.root:
        return role.cnn2(maps, digest, role.order)
    yield Send(Step.digest, {dominant: role.encode(role.wire, digest)})
    heard = yield Receive(Step.answer, [dominant], ANSWER.size + 4 * role.entry.descriptor_length)
    return _unpack_answer(role, heard[dominant])


def poll(role: Role, read: Read) -> Exchange:
    """p asks more ranks for their summaries, in stages, until it is sure enough."""
    if not role.is_root:
        if (yield Listen(Step.ask)):
            summary = role.summarise(role.cnn1(read()))
            yield Send(Step.summary, {role.root: role.encode(role.summary_wire, summary)})
        return None

    maps = role.cnn1(read())
    summaries = role.summarise(maps)[None]
    limit = role.summary_wire.limit(summaries.size)
    answer = role.cnn2(maps, summaries, [role.root])
    for asked in poll_stages(role.root, role.size):
        if answer.confidence >= role.sure_enough:
            break
        yield Send(Step.ask, dict.fromkeys(asked, b""))
        more = np.empty((len(asked), summaries.shape[1]), np.float32)
        messages = yield Receive(Step.summary, asked, limit)
        role.decode(role.summary_wire, messages, dict(zip(asked, more, strict=True)))
        summaries = np.concatenate([summaries, more])
        answer = role.cnn2(maps, summaries, [*answer.ranks, *asked])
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


def _gather_summaries(
    role: Role, summary: np.ndarray
) -> Generator[Operation, Payloads, np.ndarray]:
    """Give p all the summaries, as rows."""
    wire = role.summary_wire
    mine = b"" if role.is_root else role.encode(wire, summary)
    messages = yield Gather(Step.summary, mine, wire.limit(len(summary)), wire.fixed)
    if not role.is_root:
        return summary[None]
    summaries, row_of = _rows(role, summary)
    role.decode(wire, messages, row_of)
    return summaries


def _rows(role: Role, own: np.ndarray) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    summaries = np.empty((role.size, len(own)), np.float32)
    summaries[0] = own
    return summaries, dict(zip(role.order, summaries, strict=True))


def _pack_answer(role: Role, answer: Answer) -> bytes:
    message = ANSWER.pack(answer.label, answer.confidence)
    if role.choices.descriptors and answer.descriptor is not None:
        message += answer.descriptor.astype("<f4").tobytes()
    return message


def _unpack_answer(role: Role, message: bytes) -> Answer:
    label, confidence = ANSWER.unpack_from(message)
    descriptor = np.frombuffer(message, "<f4", offset=ANSWER.size)
    return Answer(label, confidence, role.order, None, descriptor if descriptor.size else None)


PROTOCOLS: dict[str, Protocol] = {
    "gather": gather,
    "select": select,
    "hand_off": hand_off,
    "poll": poll,
}
