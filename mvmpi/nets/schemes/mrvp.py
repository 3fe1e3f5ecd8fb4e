"""Multi-resolution view pooling: the strongest view's maps, and a small digest of the others."""

import torch
from torch import Tensor, nn

from mvmpi.nets.cnn2 import Cnn2
from mvmpi.nets.scheme import Deciding, Layout, classification_loss, mean_where, others_than


class MrvpAvg(Deciding):
    protocol = "hand_off"

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        reduced = layout.sizes.reduced
        self.reduce = nn.Linear(layout.backbone.maps, reduced)
        self.early = nn.Linear(reduced, layout.classes)
        self.cnn2 = Cnn2(layout, digest=reduced)

    def summarise(self, maps: Tensor) -> Tensor:
        """Give the R reduced features, then the view's strength."""
        features = self.reduce(maps.mean(dim=2))
        strength = self.early(features).relu().sum(dim=1, keepdim=True)
        return torch.cat([features, strength], dim=1)

    def decide(self, summaries: Tensor, favour: Tensor) -> tuple[Tensor, Tensor]:
        dominant = summaries[:, :, -1].argmax(dim=1)
        return dominant, self.pool(summaries[:, :, :-1], others_than(dominant, summaries))

    def pool(self, features: Tensor, others: Tensor) -> Tensor:
        return mean_where(features, others)

    def classify(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return self.cnn2(maps, context)

    def loss(self, views: Tensor, labels: Tensor) -> Tensor:
        early = self.early(self.reduce(views.mean(dim=3)))
        return super().loss(views, labels) + classification_loss(early, labels)


class MrvpMax(MrvpAvg):
    def pool(self, features: Tensor, others: Tensor) -> Tensor:
        highest = features.masked_fill(~others, -torch.inf).amax(dim=1)
        return highest.masked_fill(others.sum(dim=1) == 0, 0)
