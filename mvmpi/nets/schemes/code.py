"""Each view sends a learned code of a few bytes; p fuses any set of codes, in any order."""

import torch
from torch import Tensor, nn

from mvmpi.nets.cnn2 import Dropout, Head, front_for
from mvmpi.nets.scheme import Layout, Scheme, answer_loss, classification_loss

BITS = 4
MIDDLE = (2**BITS - 1) / 2


class Code(Scheme):
    summary_bits = BITS

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        hidden, digits = layout.sizes.hidden, layout.sizes.code_bytes * 8 // BITS
        front, width = front_for(layout)
        self.encoder = nn.Sequential(front, Dropout(0.1), nn.Linear(width, hidden), nn.ReLU())
        self.words: nn.Parameter | None = None
        if layout.backbone.grid:
            # From a general CNN1's maps, so few digits cannot learn to part many classes. So each
            # class has a word, and a view's code blends the words by how likely it finds each.
            self.encoder.extend([Dropout(0.2), nn.Linear(hidden, layout.classes)])
            self.words = nn.Parameter(2 * torch.randn(layout.classes, digits))
            self.effort = 2
        else:
            self.encoder.extend([nn.Linear(hidden, digits), nn.Tanh()])
        self.expand = nn.Sequential(nn.Linear(digits, hidden), nn.ReLU())
        self.head = Head(2 * hidden, [hidden], layout.classes)

    def summarise(self, maps: Tensor) -> Tensor:
        return self._code(self.encoder(maps))

    def _code(self, encoded: Tensor) -> Tensor:
        if self.words is not None:
            encoded = encoded.softmax(dim=-1).detach() @ self.words.tanh()
        levels = (encoded.float() + 1) * MIDDLE
        if not self.training:
            return levels.round()
        # Rounded on the way forward, and as if not on the way back.
        return levels + (levels.round() - levels).detach()

    def classify(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        evidence = self.expand(context / MIDDLE - 1)
        return self.head(torch.cat([evidence.mean(dim=1), evidence.amax(dim=1)], dim=1))

    def loss(self, views: Tensor, labels: Tensor) -> Tensor:
        """Also learn from each view alone, which is where `cascade` begins."""
        encoded = self.encoder(views.flatten(0, 1)).unflatten(0, views.shape[:2])
        codes = self._code(encoded)
        logits, descriptors = self.classify(views[:, 0], codes)
        alone, _ = self.classify(views[:, 0], codes.flatten(0, 1)[:, None])
        alone = alone.unflatten(0, views.shape[:2])
        loss = answer_loss(logits, descriptors, labels) + classification_loss(alone, labels)
        return loss if self.words is None else loss + classification_loss(encoded, labels)
