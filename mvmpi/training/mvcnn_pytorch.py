"""Make a model, with the scheme `max`, from a checkpoint of mvcnn_pytorch."""

import re
from pathlib import Path

import torch
from torch import Tensor

from mvmpi.data.views import IMAGES
from mvmpi.defaults import IMAGE_SIZE
from mvmpi.errors import UserError
from mvmpi.model import Model, Sizes
from mvmpi.nets.backbones import ALEXNET
from mvmpi.nets.scheme import Layout
from mvmpi.nets.schemes.max import Max
from mvmpi.nets.weights import save_weights
from mvmpi.training.deploy import add_scheme
from mvmpi.training.export import export_cnn1
from mvmpi.training.recipe import StepOne
from mvmpi.training.start import starting_point

Weights = dict[str, Tensor]
RESNET_CHILDREN = {"0": "conv1", "1": "bn1", **{str(n + 3): f"layer{n}" for n in (1, 2, 3, 4)}}
RESNETS = {"4.0.conv3": "resnet50", "4.2.conv1": "resnet34", "4.1.conv1": "resnet18"}


def convert(checkpoint: Path, classes: list[str], folder: Path) -> None:
    """The graphs stay in float32, so that the logits are the checkpoint's."""
    front, back = _read(checkpoint)
    name, cut = _recognise(checkpoint, front)
    matrices = [each for key, each in back.items() if key.endswith("weight")]
    if len(matrices[-1]) != len(classes):
        raise UserError(
            f"{checkpoint} has {len(matrices[-1])} classes, not {len(classes)}. "
            "Name them, in its order, with --classes."
        )
    rendering = {"style": IMAGES, "renders": True}
    recipe = StepOne(name, cut, IMAGE_SIZE, grid=0, from_scratch=True)
    network, backbone = starting_point(recipe, rendering, len(classes))
    sizes = Sizes(256, 256, 11, dense=[len(each) for each in matrices[:-1]])
    scheme = Max(Layout(backbone, len(classes), sizes)).eval()
    try:
        layers = network.cnn1.layers
        # Checkpoints older than this counter lack it, and batch norm then supplies its own.
        layers.load_state_dict({_renamed(name, key): each for key, each in front.items()})
        scheme.load_state_dict(dict(zip(scheme.state_dict(), back.values(), strict=True)))
    except (KeyError, RuntimeError, ValueError) as error:
        detail = " ".join(str(error).split())[:200]
        raise UserError(f"{checkpoint} is not quite mvcnn_pytorch's {name} ({detail}).") from error

    training = {"seed": 0, "split_seed": 0, "imported_from": "mvcnn_pytorch"}
    model = Model(folder, classes, network.cnn1.preprocessing, rendering, backbone, training)
    save_weights(network, folder / "cnn1.safetensors", exact=True)
    save_weights(scheme, folder / "max.safetensors", exact=True)
    export_cnn1(network.cnn1, folder)
    add_scheme(
        "max", scheme, sizes, model, torch.zeros(1, 1, backbone.maps, backbone.elements), folder
    )
    model.save()


def _read(path: Path) -> tuple[Weights, Weights]:
    """Give `net_1` and `net_2`. With `weights_only`, torch builds tensors and runs no code."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        weights = {key.removeprefix("module."): each.detach() for key, each in stored.items()}
    except OSError:
        raise
    except Exception as error:  # a file that is no state dict fails in many ways
        raise UserError(
            f"{path} is not a bare state dict ({type(error).__name__}), and no code is unpickled. "
            "Save it with torch.save(model.state_dict(), path)."
        ) from error
    front, back = (
        {key.removeprefix(part): weights[key] for key in weights if key.startswith(part)}
        for part in ("net_1.", "net_2.")
    )
    if not front or not back:
        raise UserError(f"{path} has no net_1 and net_2. Give the checkpoint of MVCNN's stage 2.")
    return front, dict(
        sorted(back.items(), key=lambda pair: (pair[0].rpartition(".")[0], "bias" in pair[0]))
    )


def _recognise(path: Path, front: Weights) -> tuple[str, str]:
    """Give the backbone's name and its cut."""
    for layer, name in RESNETS.items():
        if f"{layer}.weight" in front:
            return name, "global_pool.pool"
    convolutions = {key.partition(".")[0] for key in front}
    if convolutions == {"0", "3", "6", "8", "10"}:
        return ALEXNET, "features.12"
    if convolutions == {"0", "3", "6", "8", "11", "13", "16", "18"}:
        return "vgg11", "features.20"
    raise UserError(f"{path} is not AlexNet, VGG-11 or ResNet-18, -34 or -50. Only those are read.")


def _renamed(backbone: str, key: str) -> str:
    if backbone in RESNETS.values():
        return re.sub(r"^\d+", lambda child: RESNET_CHILDREN[child[0]], key)
    return f"features.{key}"
