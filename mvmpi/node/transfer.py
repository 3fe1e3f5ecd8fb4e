"""Files between ranks, a piece at a time, so that no wait is long even on a slow link."""

from pathlib import Path

from mvmpi.files import whole
from mvmpi.node.crew import Crew

PIECE_BYTES = 32 << 10


def send_file(crew: Crew, rank: int, path: Path) -> None:
    with path.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            crew.send(rank, piece)
            crew.receive(rank)
    crew.send(rank, b"")


def receive_file(crew: Crew, rank: int, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole(path) as draft, draft.open("wb") as file:
        while piece := crew.receive(rank):
            crew.send(rank, b"")
            file.write(piece)
