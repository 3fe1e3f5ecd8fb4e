"""The image networks that CNN1 is cut from, and their pretrained weights."""

from pathlib import Path
from typing import Any

import timm
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.errors import UserError
from mvmpi.nets import mobilenet

ALEXNET = "alexnet"


def cut_points(network: nn.Module) -> list[str]:
    """List the last layer at each resolution."""
    if isinstance(network, torchvision.models.AlexNet):
        return ["features.2", "features.5", "features.12"]
    stages: list[dict[str, str]] = getattr(network, "feature_info", [])
    return [stage["module"] for stage in stages]


def default_cut(network: nn.Module, size: int, side: int) -> str:
    """Cut as late as leaves maps of `side` x `side`, so that they still say where things are."""
    stages: list[dict[str, Any]] = getattr(network, "feature_info", [])
    if size >= 32 * side and isinstance(getattr(network, "bn2", None), nn.BatchNorm2d):
        return "bn2"  # MobileNetV2's last block ends before its widest layer, with no ReLU
    roomy = [stage["module"] for stage in stages if size >= side * stage["reduction"]]
    return (roomy or cut_points(network) or [""])[-1]


def preprocessing_for(network: nn.Module, size: int) -> Preprocessing:
    config = getattr(network, "pretrained_cfg", {})
    mean = config.get("mean", timm.data.IMAGENET_DEFAULT_MEAN)
    return Preprocessing(size, list(mean), list(config.get("std", timm.data.IMAGENET_DEFAULT_STD)))


def untrained(name: str) -> nn.Module:
    if name == ALEXNET:
        network = torchvision.models.alexnet()
        for layer in network.features:
            if isinstance(layer, nn.Conv2d):
                # With no batch norm, torch's default start lets the signal fade away.
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        return network
    if width := mobilenet.width_of(name):
        return mobilenet.untrained(width)
    try:
        return timm.create_model(name)
    except RuntimeError as error:
        raise UserError(
            f"unknown backbone '{name}' ({error}). Give --backbone alexnet or a timm model name."
        ) from error


def from_hub(name: str) -> nn.Module:
    untrained(name)  # a wrong name is not a failed download
    if width := mobilenet.width_of(name):
        return mobilenet.narrowed(from_hub(mobilenet.PRETRAINED), width)
    try:
        if name == ALEXNET:
            return torchvision.models.alexnet(weights="DEFAULT")
        return timm.create_model(name, pretrained=True)
    except Exception as error:  # each hub client has its own kinds of failure
        raise UserError(
            f"cannot fetch pretrained weights for {name} ({str(error).strip().splitlines()[0]}). "
            "Give them as --weights FILE.safetensors, "
            "or pass --from-scratch, with a --teacher if you have one."
        ) from error


def from_file(name: str, path: Path) -> nn.Module:
    network = untrained(name)
    try:
        weights = load_file(path)
        if (width := mobilenet.width_of(name)) and mobilenet.is_full_width(weights):
            full = mobilenet.untrained(1)
            full.load_state_dict(weights)
            return mobilenet.narrowed(full, width)
        network.load_state_dict(weights)
    except (OSError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"{path} does not hold weights for {name} ({' '.join(str(error).split())[:200]}). "
            "--weights takes the whole network as a safetensors file; pickles are never opened."
        ) from error
    return network
