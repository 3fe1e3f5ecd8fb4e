"""CNN2, the back of the network, and the layers that schemes build their own from."""

import torch
from torch import Tensor, nn

from mvmpi.nets.backbones import ALEXNET
from mvmpi.nets.scheme import Layout

ALEXNET_HIDDEN = 4096


class MapSums(nn.Module):
    """A weighted sum of each map, so that where things are in it counts: (B, N, m) to (B, N)."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        maps, elements = layout.backbone.maps, layout.backbone.elements
        self.weight = nn.Parameter(torch.full((maps, elements), elements**-0.5))
        self.norm = nn.LayerNorm(maps)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm((maps * self.weight).sum(dim=2))


class Head(nn.Module):
    """Hidden layers, then logits. The last hidden activations are the descriptor."""

    def __init__(self, inputs: int, hidden: list[int], classes: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        for width in hidden:
            self.hidden.extend([nn.Dropout(0.2), nn.Linear(inputs, width), nn.ReLU()])
            inputs = width
        self.logits = nn.Sequential(nn.Dropout(0.2), nn.Linear(inputs, classes))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        descriptor = self.hidden(features)
        return self.logits(descriptor), descriptor


class Cnn2(nn.Module):
    """Classifies pooled (B, N, m) maps, with a digest of `digest` values appended."""

    def __init__(self, layout: Layout, digest: int = 0) -> None:
        super().__init__()
        backbone = layout.backbone
        if backbone.name == ALEXNET:
            self.front: nn.Module = nn.Flatten()
            inputs, hidden = backbone.maps * backbone.elements, [ALEXNET_HIDDEN] * 2
        else:
            self.front = MapSums(layout)
            inputs, hidden = backbone.maps, [layout.sizes.hidden]
        self.digest_norm = nn.LayerNorm(digest) if digest else None
        self.head = Head(inputs + digest, hidden, layout.classes)

    def forward(self, maps: Tensor, digest: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features = self.front(maps)
        if self.digest_norm:
            features = torch.cat([features, self.digest_norm(digest)], dim=1)
        return self.head(features)
