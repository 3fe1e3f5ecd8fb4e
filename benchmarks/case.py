"""One thing to time."""

from dataclasses import dataclass
from typing import Literal

from mvmpi import bundled

Method = Literal["infer", "jpeg", "bare", "medium", "cnn1"]


@dataclass(frozen=True)
class Case:
    """`infer` is mvmpi as users run it; the other methods are baselines, in `jpeg` and `bare`."""

    name: str
    scheme: str = "code"
    model: str = str(bundled.MODEL)
    engine: str = "onnx"
    wire: str | None = None
    transport: str = "collective"
    method: Method = "infer"
    message_bytes: int = 11  # from each rank, in `bare` and `medium`
    paced: bool = True
    pause_s: float = 0.0  # the least quiet between frames
    record: bool = True
    # One turn of this many objects, in place of a few each round: for `cascade`, whose cost
    # depends on which objects it meets.
    objects: int | None = None

    @classmethod
    def as_written(cls, name: str, scheme: str, model: str) -> "Case":
        """The paper's way: eager float32, float32 messages, direct sends and sleeping waits."""
        return cls(name, scheme, model, engine="torch", wire="f32", transport="p2p")
