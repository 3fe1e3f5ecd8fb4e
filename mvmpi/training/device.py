"""Where training runs, and what makes it fast there."""

from functools import partial

import torch
from torch import Tensor, nn

from mvmpi.nets.engine import DEVICE


def mixed_precision() -> torch.autocast:
    """Compute in bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if DEVICE.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def keep_depthwise_in_float32(network: nn.Module) -> None:
    """On a CPU, their bfloat16 backward pass takes longer than all other layers together."""
    if DEVICE.type == "cpu":
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.forward = partial(_convolve_in_float32, layer)  # type: ignore[method-assign]


def _convolve_in_float32(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return nn.Conv2d.forward(layer, maps.float()).to(maps.dtype)
