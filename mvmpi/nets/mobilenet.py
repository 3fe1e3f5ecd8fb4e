"""MobileNet v1 at any width, named `mobilenetv1_050` for a half."""

import re

from timm.models.efficientnet import _gen_mobilenet_v1
from torch import Tensor, nn

PRETRAINED = "mobilenetv1_100.ra4_e3600_r224_in1k"
FULL_STEM = 32


def width_of(name: str) -> float | None:
    found = re.fullmatch(r"mobilenetv1_(\d{3})", name)
    return int(found[1]) / 100 if found else None


def untrained(width: float) -> nn.Module:
    # timm names only a few widths, and its named models take no other.
    return _gen_mobilenet_v1("mobilenetv1_100", width)


def is_full_width(weights: dict[str, Tensor]) -> bool:
    return len(weights.get("conv_stem.weight", ())) == FULL_STEM


def narrowed(full: nn.Module, width: float) -> nn.Module:
    """Keep, of each layer's channels, those that its batch norm scales up most."""
    if width == 1:
        return full
    narrow = untrained(width)
    if width < 1:
        kept: Tensor | slice = slice(None)
        for (conv, norm), (thin, thin_norm) in zip(_layers(full), _layers(narrow), strict=True):
            weight = conv.weight.detach()
            if conv.groups == 1:  # a depthwise layer keeps the channels of the layer before
                weight = weight[:, kept]
                kept = norm.weight.abs().topk(thin.out_channels).indices.sort().values
            thin.load_state_dict({"weight": weight[kept]})
            thin_norm.load_state_dict(
                {
                    name: each[kept] if each.ndim else each
                    for name, each in norm.state_dict().items()
                }
            )
    return narrow


def _layers(network: nn.Module) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
    convs = [each for each in network.modules() if isinstance(each, nn.Conv2d)]
    norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
    return list(zip(convs, norms, strict=True))
