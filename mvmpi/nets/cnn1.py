"""CNN1, the part of a backbone that each camera runs."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.errors import UserError
from mvmpi.nets.backbones import cut_points


class Cnn1(nn.Module):
    """(B, size, size, 3) bytes in, (B, N, m) non-negative feature maps out."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, network: nn.Module, cut: str, preprocessing: Preprocessing, grid: int | None
    ) -> None:
        super().__init__()
        self.preprocessing, self.grid = preprocessing, grid
        try:
            self.layers = timm.models.create_feature_extractor(network, {cut: "maps"})
        except ValueError as error:
            raise UserError(
                f"cannot cut the backbone at '{cut}'. Give --cut one of its layers, "
                f"such as {', '.join(cut_points(network))}."
            ) from error
        for name, values in ("mean", preprocessing.mean), ("std", preprocessing.std):
            # A whole row, because ONNX Runtime broadcasts over three channels slowly.
            row = 255 * torch.tensor(values).repeat(preprocessing.size, 1)
            self.register_buffer(name, row, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        width = images.shape[2]  # early in training, less than the full size
        pixels = ((images.float() - self.mean[:width]) / self.std[:width]).permute(0, 3, 1, 2)
        # Significance is a map's mean, and --boost needs it never to be negative.
        maps = self.layers(pixels)["maps"].relu()
        if self.grid and (side := maps.shape[3]) >= self.grid:
            stride = side // self.grid
            maps = functional.avg_pool2d(maps, side - (self.grid - 1) * stride, stride)
            # The root evens out the few strong responses, which helps a head on frozen maps.
            maps = (maps + 1e-4).sqrt()
        return maps.flatten(2)


class Probed(nn.Module):
    """CNN1 with the linear classifier of single views that it was trained through."""

    def __init__(self, cnn1: Cnn1, maps: int, classes: int) -> None:
        super().__init__()
        self.cnn1 = cnn1
        self.probe = nn.Linear(maps, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.probe(self.cnn1(images).mean(dim=2))
