"""A model's torch weights, stored as safetensors."""

from pathlib import Path

from safetensors.torch import load_file, save
from torch import nn

from mvmpi.model import Model
from mvmpi.nets.backbones import untrained
from mvmpi.nets.cnn1 import Cnn1, Probed
from mvmpi.nets.scheme import Layout, Scheme
from mvmpi.nets.schemes import find_scheme


def save_weights(network: nn.Module, path: Path, *, exact: bool = False) -> None:
    """Store matrices as float16, and round `network` to match so that what is checked is kept."""
    tensors = {
        name: (value.half() if value.ndim > 1 and not exact else value).contiguous()
        for name, value in network.state_dict().items()
    }
    network.load_state_dict(tensors)
    path.write_bytes(save(tensors))


def load_cnn1(model: Model) -> Probed:
    backbone = model.backbone
    cnn1 = Cnn1(untrained(backbone.name), backbone.cut, model.preprocessing, backbone.grid)
    network = Probed(cnn1, backbone.maps, len(model.classes))
    network.load_state_dict(load_file(model.file("cnn1.safetensors")))
    return network.eval()


def load_scheme(model: Model, name: str) -> Scheme:
    entry = model.scheme(name)
    scheme = find_scheme(name)(Layout(model.backbone, len(model.classes), entry.sizes))
    scheme.load_state_dict(load_file(model.file(f"{entry.network}.safetensors")))
    return scheme.eval()
