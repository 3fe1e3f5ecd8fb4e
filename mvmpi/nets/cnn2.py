"""CNN2, the back of the network, and the layers that schemes build their own from."""

import torch
from torch import Tensor, nn

from mvmpi.nets.backbones import ALEXNET
from mvmpi.nets.scheme import Layout

ALEXNET_HIDDEN = 4096


class Dropout(nn.Module):
    """Draws a byte for each value. torch's own draws a float, which is a fifth of step two."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self._dropped = round(256 * share)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        words = values.new_empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: values.numel()].view_as(values) >= self._dropped
        return values * kept.view(torch.uint8).to(values.dtype).mul_(256 / (256 - self._dropped))


class MapSums(nn.Module):
    """A weighted sum of each map, so that where things are in it counts: (B, N, m) to (B, N)."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        maps, elements = layout.backbone.maps, layout.backbone.elements
        self.weight = nn.Parameter(torch.full((maps, elements), elements**-0.5))
        self.norm = nn.LayerNorm(maps)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm((maps * self.weight).sum(dim=2))


class Cells(nn.Module):
    """Every cell of every map, less its mean: a frozen CNN1's maps have much in common."""

    mean: Tensor
    batches: Tensor

    def __init__(self, cells: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(cells))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, maps: Tensor) -> Tensor:
        cells = maps.flatten(1)
        if self.training:
            self.mean.lerp_(cells.detach().mean(dim=0), 1 / self.batches.add_(1))
        return nn.functional.layer_norm(cells - self.mean, self.mean.shape)


def front_for(layout: Layout) -> tuple[nn.Module, int]:
    """Give the layer that makes maps a vector, and its length. A small grid is kept whole."""
    maps, cells = layout.backbone.maps, layout.backbone.maps * layout.backbone.elements
    if layout.backbone.grid:
        return Cells(cells), cells
    return MapSums(layout), maps


class Head(nn.Module):
    """Hidden layers, then logits. The last hidden activations are the descriptor."""

    def __init__(self, inputs: int, hidden: list[int], classes: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        for width in hidden:
            self.hidden.extend([Dropout(0.2), nn.Linear(inputs, width), nn.ReLU()])
            inputs = width
        self.logits = nn.Sequential(Dropout(0.2), nn.Linear(inputs, classes))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        descriptor = self.hidden(features)
        return self.logits(descriptor), descriptor


class Cnn2(nn.Module):
    """Classifies pooled (B, N, m) maps, with a digest of `digest` values appended."""

    def __init__(self, layout: Layout, digest: int = 0) -> None:
        super().__init__()
        backbone = layout.backbone
        hidden = layout.sizes.dense
        if hidden is None and backbone.name == ALEXNET:
            hidden = [ALEXNET_HIDDEN] * 2
        if hidden is None:
            (self.front, inputs), hidden = front_for(layout), [layout.sizes.hidden]
        else:
            self.front, inputs = nn.Flatten(), backbone.maps * backbone.elements
        self.digest_norm = nn.LayerNorm(digest) if digest else None
        self.head = Head(inputs + digest, hidden, layout.classes)

    def forward(self, maps: Tensor, digest: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features = self.front(maps)
        if self.digest_norm:
            features = torch.cat([features, self.digest_norm(digest)], dim=1)
        return self.head(features)
