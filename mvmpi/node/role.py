"""One rank's part in a scheme: who it is, and the computing that a protocol calls for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvmpi.defaults import MAX_LOSS_POINTS
from mvmpi.errors import UserError
from mvmpi.model import Model
from mvmpi.node.engines import Engine, Stage
from mvmpi.node.operations import Payloads
from mvmpi.node.wire import EXACT, WIRES, Integers, Wire


@dataclass(frozen=True)
class Choices:
    """The options that change answers or bytes, the same for `infer` and `eval`."""

    scheme: str
    root: int = 0
    boost: float = 1.0
    wire: str | None = None
    max_loss: float = MAX_LOSS_POINTS
    descriptors: bool = False

    def check(self, model: Model, ranks: int) -> None:
        entry = model.scheme(self.scheme)
        if self.root >= ranks:
            raise UserError(f"--root is {self.root}, but the ranks are 0 to {ranks - 1}.")
        if self.descriptors and not entry.descriptor_length:
            raise UserError(f"{self.scheme} has no descriptor. Choose another --scheme.")


@dataclass(slots=True)
class Answer:
    label: int
    confidence: float
    ranks: Sequence[int]
    logits: np.ndarray | None = None  # on the rank that ran CNN2
    descriptor: np.ndarray | None = None


class Role:
    """Rows of summaries are always in `order`: p first, then by view, which settles ties."""

    def __init__(self, model: Model, engine: Engine, choices: Choices, rank: int, size: int):
        self.entry = entry = model.scheme(choices.scheme)
        self.backbone = model.backbone
        self.choices = choices
        self.rank, self.root, self.size = rank, choices.root, size
        self.others = [other for other in range(size) if other != self.root]
        self.order = [self.root, *self.others]
        self.wire_name = choices.wire or entry.wire
        self.wire: Wire = WIRES[self.wire_name]
        self.summary_wire = Integers(entry.summary_bits) if entry.summary_bits else self.wire
        self._engine = engine

    @property
    def is_root(self) -> bool:
        return self.rank == self.root

    @property
    def wire_label(self) -> str:
        bits = self.entry.summary_bits
        return (
            f"{bits}-bit integers" if bits and self.entry.protocol != "select" else self.wire_name
        )

    @property
    def as_published(self) -> bool:
        """Whether to send the paper's own messages, broadcasts included."""
        return self.wire_name == EXACT

    @cached_property
    def sure_enough(self) -> float:
        """The lowest confidence to stop at that, like all above it, keeps within the loss."""
        threshold = np.inf
        for row in sorted(self.entry.thresholds, key=lambda row: -row["confidence"]):
            if row["loss"] > self.choices.max_loss:
                break
            threshold = row["confidence"]
        return threshold

    def cnn1(self, image: np.ndarray) -> np.ndarray:
        return self._cnn1(image[None])[0][0]

    def summarise(self, maps: np.ndarray) -> np.ndarray:
        return self._summarise(maps[None])[0][0]

    def encode(self, wire: Wire, values: np.ndarray) -> bytes:
        return wire.encode(values)

    def decode(self, wire: Wire, messages: Payloads, into: dict[int, np.ndarray]) -> None:
        """Fill each sender's flat array from its message."""
        for rank, message in messages.items():
            into[rank][:] = wire.decode(message, len(into[rank]))

    def decide(self, summaries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the row or rows chosen, and the digest of the others."""
        favour = np.ones(len(summaries), np.float32)
        favour[0] = self.choices.boost
        chosen, digest = self._decide(summaries[None], favour)
        return chosen[0], digest[0]

    def cnn2(self, maps: np.ndarray, context: np.ndarray, ranks: Sequence[int]) -> Answer:
        (logits,), *descriptor = self._classify(maps[None], context[None])
        label = int(logits.argmax())
        confidence = 1 / float(np.exp(logits - logits[label]).sum())
        return Answer(label, confidence, ranks, logits, descriptor[0][0] if descriptor else None)

    def warm_up(self, image: np.ndarray) -> None:
        """Load and run each stage that this rank may need, so that no frame pays for it."""
        maps = self.cnn1(image)
        context = np.stack([self.summarise(maps)] * self.size)
        if self.is_root or self.entry.protocol == "hand_off":
            if self.entry.protocol in ("select", "hand_off"):
                _, context = self.decide(context)
            self.cnn2(maps, context, self.order)

    # A stage is loaded on first use, so a rank holds only those it runs.

    @cached_property
    def _cnn1(self) -> Stage:
        return self._engine.cnn1()

    @cached_property
    def _summarise(self) -> Stage:
        return self._engine.stage(self.choices.scheme, "summarise")

    @cached_property
    def _decide(self) -> Stage:
        return self._engine.stage(self.choices.scheme, "decide")

    @cached_property
    def _classify(self) -> Stage:
        return self._engine.stage(self.choices.scheme, "classify")
