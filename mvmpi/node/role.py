"""One rank's part in a scheme: who it is, and the computing that a protocol calls for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvmpi.defaults import MAX_LOSS_POINTS
from mvmpi.errors import UserError, check_root
from mvmpi.model import Model
from mvmpi.node.engines import Engine, Stage
from mvmpi.node.operations import Payloads
from mvmpi.node.wire import EXACT, WIRES, Integers, Wire
from mvmpi.results.tables import FAILED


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
        check_root(self.root, ranks)
        if self.descriptors and not entry.descriptor_length:
            raise UserError(f"{self.scheme} has no descriptor. Choose another --scheme.")


@dataclass(slots=True)
class Answer:
    label: int
    confidence: float
    ranks: Sequence[int]
    logits: np.ndarray | None = None  # on the rank that ran CNN2
    descriptor: np.ndarray | None = None
    skew_ms: int = 0


NO_ANSWER = Answer(FAILED, 0.0, ())


class Role:
    def __init__(self, model: Model, engine: Engine, choices: Choices, rank: int, size: int):
        self.entry = entry = model.scheme(choices.scheme)
        self.backbone, self._pixels = model.backbone, model.preprocessing.size
        self.choices = choices
        self.rank, self.root, self.size = rank, choices.root, size
        self.view_of_rank = list(range(size))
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

    @property
    def largest_message(self) -> int:
        """Bytes enough for any message; pages that none reaches take no memory."""
        maps = self.backbone.maps * self.backbone.elements
        return (1 << 20) + 4 * max(maps, self.entry.summary_length, self.entry.descriptor_length)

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
        for rank, values in into.items():
            values[:] = wire.decode(messages[rank], len(values))

    def decide(self, rows: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """From each rank's summary, give the rank or ranks chosen, and the digest of the others."""
        ranks = np.array(list(rows), np.uint8)
        favour = np.where(ranks == self.root, np.float32(self.choices.boost), np.float32(1))
        chosen, digest = self._decide(np.array([list(rows.values())]), favour)
        return ranks[chosen[0]], digest[0]

    def cnn2(self, maps: np.ndarray | None, context: np.ndarray, ranks: Sequence[int]) -> Answer:
        maps = self._blank_maps if maps is None else maps
        (logits,), *descriptor = self._classify(maps[None], context[None])
        label = int(logits.argmax())
        confidence = 1 / float(np.exp(logits - logits[label]).sum())
        return Answer(label, confidence, ranks, logits, descriptor[0][0] if descriptor else None)

    @cached_property
    def needs_own_view(self) -> bool:
        """Whether `classify` uses p's own maps for more than a tie, as a user's scheme may."""
        blank = self._blank_maps[None]
        noise = np.random.default_rng(0).random(blank.shape, np.float32)
        context = self._summarise(noise)[0][None]
        without, with_own = (self._classify(maps, context)[0] for maps in (blank, noise))
        return not np.allclose(without, with_own, rtol=0, atol=1e-4)

    def warm_up(self) -> None:
        """Load and run each stage that this rank may need, so that no frame pays for it."""
        maps = self.cnn1(np.zeros((self._pixels, self._pixels, 3), np.uint8))
        summary = self.summarise(maps)
        if self.is_root or self.entry.protocol == "hand_off":
            self.rehearse(maps, summary)

    def rehearse(self, maps: np.ndarray, summary: np.ndarray) -> None:
        """Pool and classify, as if every rank had this view."""
        rows = dict.fromkeys(range(self.size), summary)
        deciding = self.entry.protocol in ("select", "hand_off")
        self.cnn2(maps, self.decide(rows)[1] if deciding else np.array([*rows.values()]), ())

    @cached_property
    def _blank_maps(self) -> np.ndarray:
        return np.zeros((self.backbone.maps, self.backbone.elements), np.float32)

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
