"""Each view sends the class it finds likeliest, and p counts."""

import torch
from torch import Tensor

from mvmpi.nets.cnn2 import Head, front_for
from mvmpi.nets.scheme import Layout, Scheme, classification_loss

NUDGE = 2e-6  # settles a tie in float32, and leaves the shares right to five places


class Vote(Scheme):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.summary_bits = 8 if layout.classes <= 256 else 16
        self.front, width = front_for(layout)
        self.head = Head(width, [layout.sizes.hidden], layout.classes)

    def own_logits(self, maps: Tensor) -> Tensor:
        return self.head(self.front(maps))[0]

    def summarise(self, maps: Tensor) -> Tensor:
        return self.own_logits(maps).argmax(dim=1, keepdim=True).float()

    def classify(self, maps: Tensor, context: Tensor) -> tuple[Tensor, None]:
        """Give logits whose softmax is each class's share of the votes."""
        own = self.own_logits(maps)
        classes = torch.arange(own.shape[1], device=own.device)
        votes = (context == classes).sum(dim=1).float()
        tied = votes == votes.amax(dim=1, keepdim=True)
        winner = own.masked_fill(~tied, -torch.inf).argmax(dim=1, keepdim=True)
        return votes.clamp(min=1e-12).log() + NUDGE * (classes == winner), None

    def loss(self, views: Tensor, labels: Tensor) -> Tensor:
        logits = self.own_logits(views.flatten(0, 1))
        return classification_loss(logits.unflatten(0, views.shape[:2]), labels)
