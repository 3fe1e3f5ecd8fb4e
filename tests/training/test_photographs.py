import json
import os
import shutil
import sys
from itertools import product

import numpy as np
import pytest
import torch
import torchvision
from safetensors.numpy import load_file
from torch import nn

from mvmpi.model import Model
from mvmpi.nets import mobilenet
from mvmpi.node.engines import OnnxEngine
from mvmpi.node.role import Choices, Role
from mvmpi.training import step_one
from mvmpi.training.survey import multiply_adds
from tests.pictures import COLOURS, TINY, picture
from tests.support import MVMPI, infer, infer_command, run, the_message


def test_defaults_keep_a_pretrained_cnn1_frozen_and_serve_a_rig(rig_model, tmp_path, mvmpi):
    for colour in COLOURS:
        (tmp_path / "single" / colour).mkdir(parents=True)
        for number in range(12):
            picture(colour, number).save(tmp_path / f"single/{colour}/image_{number:04}.jpg")
    options = "--out", tmp_path / "model", "--scheme", "esafs", "--size", 96
    done = mvmpi("train", tmp_path / "single", *options)
    if "cannot fetch pretrained weights" in done.stderr and not os.environ.get("CI"):
        pytest.skip(done.stderr)
    assert "Found 36 objects" in done.stderr and "stays frozen" in done.stderr
    assert "camera ms" in done.stdout and (tmp_path / "model/curves.png").exists()
    for data, objects in (tmp_path / "single", 3), (rig_model / "data", 24):
        figures = json.loads(mvmpi("eval", data, "--model", tmp_path / "model", "--json").stdout)
        assert (figures["esafs"]["objects"], figures["esafs"]["accuracy"]) == (objects, 1)


def test_a_base_model_gets_a_test_split_of_new_data_that_has_gaps_in_its_views(
    rig_model, tmp_path, mvmpi
):
    for colour, number, view in product(COLOURS, range(7), (2, 4, 6)):
        (path := tmp_path / f"data/{colour}/new{number}/{view}.jpg").parent.mkdir(0o777, True, True)
        picture(colour, 100 + 7 * number + view).save(path)
    options = "--base", rig_model / "model", "--out", tmp_path / "model", "--scheme", "vote"
    assert "2 to test" in mvmpi("train", tmp_path / "data", *options).stderr
    done = mvmpi("eval", tmp_path / "data", "--model", tmp_path / "model", "--json")
    figures = json.loads(done.stdout)["vote"]
    assert (figures["objects"], figures["accuracy"], figures["views"]) == (2, 1, 3)
    for split, flattering in ("test", False), ("all", True):
        done = mvmpi("eval", rig_model / "data", "--model", rig_model / "model", "--split", split)
        assert ("will flatter it" in done.stderr) == flattering


def test_hosts_that_each_hold_one_view_of_the_training_data_pool_the_same_objects(
    rig_model, tmp_path
):
    for rank in 0, 1:
        others = shutil.ignore_patterns(f"[!{rank}].jpg")
        shutil.copytree(rig_model / "data", tmp_path / str(rank), ignore=others)
    options = "--model", rig_model / "model", "--views", "{class}/{object}/{view}.jpg"
    _, summary = infer(2, *options, before=f"os.chdir(f'{tmp_path}/{{rank}}')")
    assert (summary["frames"], summary["views"], summary["accuracy"]) == (24, 2, 1)


@pytest.mark.parametrize("scheme", ["esafs", "mrvp-avg", "cascade"])
def test_ranks_do_without_missing_views_as_eval_does(rig_model, tmp_path, mvmpi, scheme):
    data = shutil.copytree(rig_model / "data", tmp_path / "data")
    for missing in "blue/blue0/0", "blue/blue1/1", "blue/blue2/0", "blue/blue2/2":
        (data / f"{missing}.jpg").unlink()
    options = "--model", rig_model / "model", "--scheme", scheme, "--split", "all", "--max-loss", 0
    frames, summary = infer(3, "--views", data, *options)
    assert [frame["views"] for frame in frames[:4]] == [[1, 2], [0, 2], [1], [0, 1, 2]]
    figures = json.loads(mvmpi("eval", data, *options, "--json").stdout)[scheme]
    assert summary["accuracy"] == figures["accuracy"] == 1
    assert summary["payload_bytes"] == pytest.approx(figures["payload_bytes"])


def test_nodes_that_hold_only_their_own_files_and_one_object_s_images(rig_model, tmp_path):
    for rank, view in enumerate([2, 3, 1]):
        (tmp_path / str(rank)).mkdir()
        for colour in COLOURS[: 2 + bool(rank)]:
            picture(colour).save(tmp_path / f"{rank}/{colour}_cam{view}.png")
    model, own_disk = ("--model", rig_model / "model"), f"os.chdir(f'{tmp_path}/{{rank}}')"
    frames, _ = infer(3, *model, "--views", "{object}_cam{view}.png", before=own_disk)
    assert [(each["object"], each["label"], each["views"]) for each in frames] == [
        ("blue", "blue", [0, 2]),
        ("lime", "lime", [0, 1, 2]),
        ("red", "red", [0, 1, 2]),
    ]
    frames, summary = infer(3, *model, "--views", *(rig_model / "data/red/red1").iterdir())
    assert (frames[0]["label"], summary["frames"], summary["accuracy"]) == ("red", 1, None)
    refused = run(infer_command(1, "--views", rig_model / "data"))
    assert "holds image files, but the model" in the_message(refused)


def test_step_one_across_two_hosts(testbed, rig_model, tmp_path):
    torchrun = f"{sys.executable} -m torch.distributed.run --nnodes 2 --master-addr pi1"
    train = f"-m mvmpi train {rig_model}/data --out {tmp_path}/model {TINY} --scheme vote"
    script = f"OMP_NUM_THREADS=1 {torchrun} --node-rank $OMPI_COMM_WORLD_RANK {train}"
    done = run(
        [*MVMPI, "testbed", "--hosts", 2, "--rate", "1gbit", "--run", "--", "sh", "-c", script]
    )
    assert done.returncode == 0, done.stderr
    shared, alone = (Model.load(each / "model") for each in (tmp_path, rig_model))
    assert abs(shared.training["images"] - alone.training["images"]) <= 64
    assert shared.schemes["vote"].validation["accuracy"] == 1
    weights = load_file(shared.file("cnn1.safetensors"))
    steps = next(value for name, value in weights.items() if name.endswith("num_batches_tracked"))
    assert steps == shared.training["images"] / 128


@pytest.mark.parametrize("width, size", [(1, 224), (0.75, 160), (0.5, 128)])
def test_mobilenet_v1_costs_what_the_formula_says(width, size):
    maps, side = 32 * width, size // 2
    expected = 9 * 3 * maps * side**2
    for out, stride in zip([1, 2, 2, 4, 4, *[8] * 6, 16, 16], "1212121111121", strict=True):
        side //= int(stride)
        expected += 9 * maps * side**2 + maps * (64 * out * width) * side**2
        maps = 64 * out * width
    network = mobilenet.untrained(width).eval()
    assert multiply_adds(network.forward_features, torch.zeros(1, 3, size, size)) == expected


def test_the_backbones_command(mvmpi):
    (row,) = json.loads(mvmpi("backbones", "--width", 0.25, "--resolution", 0.5, "--json").stdout)
    assert (row["backbone"], row["pixels"], row["view_bytes"]) == ("mobilenetv1_025", 112, 4096)
    assert row["parameters"] < row["int8_bytes"] < 4 * row["parameters"]


def test_a_narrow_mobilenet_keeps_the_channels_that_matter():
    torch.manual_seed(0)
    full = mobilenet.untrained(1).eval()
    for conv, norm in mobilenet._layers(full):
        if conv.groups == 1:
            norm.weight.data = 1.5 * (torch.randperm(len(norm.weight)) % 2).float()
    images = torch.rand(1, 3, 64, 64)
    wide, narrow = (
        each.eval().forward_features(images) for each in (full, mobilenet.narrowed(full, 0.5))
    )
    assert narrow.abs().max() > 0
    torch.testing.assert_close(narrow, wide[:, norm.weight > 0], atol=0, rtol=0.01)


@pytest.mark.parametrize("name", ["alexnet", "vgg11", "resnet18"])
def test_an_imported_checkpoint_gives_torchvision_s_logits(tmp_path, mvmpi, name):
    torch.manual_seed(0)
    network = getattr(torchvision.models, name)(num_classes=40).eval()
    if name == "resnet18":
        net_1, net_2 = nn.Sequential(*list(network.children())[:-1]), network.fc
    else:
        net_1, net_2 = network.features, network.classifier
        first, second, last = (n for n, each in enumerate(net_2) if isinstance(each, nn.Linear))
        # Narrow, to keep the test quick.
        net_2[first] = nn.Linear(net_2[first].in_features, 48)
        net_2[second], net_2[last] = nn.Linear(48, 48), nn.Linear(48, 40)
        for layer in net_1:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
    torch.save(nn.ModuleDict({"net_1": net_1, "net_2": net_2}).state_dict(), tmp_path / "m.pth")
    assert mvmpi("import", tmp_path / "m.pth", "--out", tmp_path / "model").returncode == 0

    model = Model.load(tmp_path / "model")
    images = [picture(colour).resize((224, 224)) for colour in COLOURS]
    transforms = torchvision.transforms.functional
    pixels = torch.stack([transforms.to_tensor(image) for image in images])
    pixels = transforms.normalize(pixels, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    expected = net_2(net_1(pixels).amax(dim=0).flatten()).detach()
    role = Role(model, OnnxEngine(model, 1), Choices("max"), 0, 3)
    maps = [role.cnn1(model.preprocessing.fit(image)) for image in images]
    logits = role.cnn2(maps[0], np.array([role.summarise(each) for each in maps]), ()).logits
    np.testing.assert_allclose(logits, expected, atol=1e-4 * expected.abs().max())
    assert (model.classes[0], model.classes[-1], len(model.classes)) == ("airplane", "xbox", 40)


def test_a_checkpoint_with_code_in_it_is_not_run(tmp_path, mvmpi):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    torch.save({"net_1.0.weight": Touch()}, tmp_path / "m.pth")
    done = mvmpi("import", tmp_path / "m.pth", "--out", tmp_path / "model")
    assert "no code is unpickled" in the_message(done)
    assert [path.name for path in tmp_path.iterdir()] == ["m.pth"]


@pytest.mark.parametrize("ruined", [False, True])
def test_cnn1_is_tuned_where_frozen_is_not_enough_and_the_better_is_kept(
    rig_model, tmp_path, mvmpi, monkeypatch, ruined
):
    def ruin(network, *arguments):
        progress = train_cnn1(network, *arguments)
        network.probe.bias.data[0] = 1e4
        return progress

    train_cnn1 = step_one.train_cnn1
    monkeypatch.setattr(step_one, "train_cnn1", ruin if ruined else train_cnn1)
    monkeypatch.setattr("mvmpi.training.train.ENOUGH", 2)
    options = "--weights", rig_model / "model", "--out", tmp_path / "model", "--scheme", "vote"
    done = mvmpi("train", rig_model / "data", *options)
    assert "so it is tuned" in done.stderr and ("frozen after all" in done.stderr) == ruined
    model, start = Model.load(tmp_path / "model"), Model.load(rig_model / "model")
    stems = [
        load_file(m.file("cnn1.safetensors"))["cnn1.layers.conv1.0.weight"] for m in (model, start)
    ]
    assert np.array_equal(*stems) == ruined == (model.training["images"] == 0)
    assert model.schemes["vote"].validation["accuracy"] == 1
