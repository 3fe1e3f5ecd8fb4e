"""CNN1 as it is before any training: which backbone, cut where, with which weights."""

from dataclasses import replace

import torch

from mvmpi.data.ring import POINTS
from mvmpi.defaults import IMAGE_SIZE, IMAGES_BACKBONE, IMAGES_BACKBONE_SIZE, POINTS_BACKBONE
from mvmpi.errors import UserError
from mvmpi.model import Backbone, Model
from mvmpi.nets import backbones
from mvmpi.nets.cnn1 import Cnn1, Probed
from mvmpi.nets.weights import load_cnn1
from mvmpi.training.recipe import StepOne

GRID = 2


def starting_point(recipe: StepOne, rendering: dict, classes: int) -> tuple[Probed, Backbone]:
    torch.manual_seed(recipe.seed)
    if recipe.weights and recipe.weights.is_dir():
        model = Model.load(recipe.weights)
        cnn1, backbone = load_cnn1(model).cnn1, model.backbone
        if not recipe.cut:
            return Probed(cnn1, backbone.maps, classes), backbone
        # Layers past the model's own cut start from the hub's weights.
        own_size, own_grid = cnn1.preprocessing.size, backbone.grid or 0
        recut = replace(recipe, backbone=backbone.name, size=own_size, grid=own_grid, weights=None)
        probed, backbone = starting_point(recut, rendering, classes)
        probed.cnn1.load_state_dict(cnn1.state_dict(), strict=False)
        return probed, backbone

    points = rendering["style"] == POINTS
    name = recipe.backbone or (POINTS_BACKBONE if points else IMAGES_BACKBONE)
    if recipe.weights:
        network = backbones.from_file(name, recipe.weights)
    else:
        network = (backbones.untrained if recipe.from_scratch else backbones.from_hub)(name)
    as_in_the_paper = name == backbones.ALEXNET
    usual = IMAGES_BACKBONE_SIZE if IMAGES_BACKBONE.startswith(name) else IMAGE_SIZE
    size = recipe.size or (usual if as_in_the_paper else rendering.get("size", usual))
    grid = (0 if points or as_in_the_paper else GRID) if recipe.grid is None else recipe.grid
    cut = recipe.cut or backbones.default_cut(network, size, grid or 4)
    cnn1 = Cnn1(network, cut, backbones.preprocessing_for(network, size), grid or None).eval()
    try:
        _, maps, elements = cnn1(torch.zeros(1, size, size, 3, dtype=torch.uint8)).shape
    except (AssertionError, IndexError, RuntimeError) as error:
        raise UserError(
            f"{name} cut at {cut} gives no feature maps for {size} pixels ({error}). "
            "Give another --cut or --size."
        ) from error
    return Probed(cnn1, maps, classes), Backbone(name, cut, maps, elements, grid or None)
