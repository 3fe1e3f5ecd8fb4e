import gc
import json
import os
import re
import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from safetensors.torch import save_file

from mvmpi import bundled, cli
from mvmpi.model import Model
from mvmpi.nets.backbones import untrained
from mvmpi.training import loop, step_one
from tests.support import ROOT, infer, the_message

SMALL = ["--backbone", "resnet10t", "--cut", "layer2", "--hidden", "32", "--scheme", "vote"]
SCRATCH = [*SMALL, "--from-scratch", "--epochs", "8"]


@pytest.fixture(scope="module")
def model(shapes, tmp_path_factory):
    torch.set_num_threads(1)  # as `--engine torch` will leave it: sums depend on the threads
    folder = tmp_path_factory.mktemp("trained") / "model"
    assert cli.main(["train", str(shapes), "--out", str(folder), *SCRATCH]) == 0
    return folder


def accuracy(mvmpi, shapes, model, scheme, *options):
    done = mvmpi("eval", shapes, "--model", model, "--scheme", scheme, "--json", *options)
    return json.loads(done.stdout)[scheme]["accuracy"]


def test_it_learns_and_both_engines_show_it(model, shapes, mvmpi):
    assert accuracy(mvmpi, shapes, model, "vote") > 0.7
    assert accuracy(mvmpi, shapes, model, "vote", "--engine", "torch") > 0.7
    assert [path.name for path in model.parent.iterdir()] == ["model"]
    assert not any(str(ROOT).encode() in path.read_bytes() for path in model.iterdir())


def test_a_broken_run_resumes_to_the_same_weights(model, shapes, mvmpi, tmp_path, monkeypatch):
    batches, augment = [], step_one.augment

    def interrupted_once(*arguments, **options):
        batches.append(None)
        if len(batches) == 12:
            raise KeyboardInterrupt
        return augment(*arguments, **options)

    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(step_one, "augment", interrupted_once)
    command = "train", shapes, "--out", tmp_path / "model", *SCRATCH
    assert mvmpi(*command).returncode == 130
    assert "other data or settings" in the_message(mvmpi(*command, "--seed", 1))
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 60)
    assert mvmpi(*command).returncode == 0
    assert len(batches) == Model.load(model).training["images"] // step_one.BATCH + 1
    for name in "cnn1.safetensors", "vote.safetensors":
        resumed, unbroken = load_file(tmp_path / "model" / name), load_file(model / name)
        for layer in unbroken:
            np.testing.assert_array_equal(resumed[layer], unbroken[layer])


def test_a_scheme_of_your_own_as_the_docs_have_it(model, shapes, mvmpi, tmp_path):
    page = (ROOT / "docs/own-scheme.md").read_text()
    (tmp_path / "means.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    mine = shutil.copytree(model, tmp_path / "mine")
    (mine / "notes.txt").write_text("keep me")
    shutil.copytree(model, mine / "backup")
    (mine / "link").symlink_to(model)
    adding = "--scheme", tmp_path / "means.py", "--scheme", "cascade", "--hidden", 32
    done = mvmpi("train", shapes, "--base", mine, "--out", mine, *adding)
    assert "means" in done.stdout and "vote" not in done.stdout
    assert (mine / "curves.png").read_bytes() == (model / "curves.png").read_bytes()

    assert list(Model.load(mine).schemes) == ["vote", "code", "cascade", "means"]
    assert Model.load(model).files.items() <= Model.load(mine).files.items()
    assert (mine / "notes.txt").read_text() == "keep me" and (mine / "link").is_symlink()
    assert sorted(os.listdir(mine / "backup")) == sorted(os.listdir(model))
    (tmp_path / "means.py").unlink()  # a node needs no source
    _, summary = infer(4, "--model", mine, "--views", shapes, "--scheme", "means", "--wire", "f16")
    assert summary["payload_bytes"] == 3 * 2 * Model.load(mine).backbone.maps
    assert summary["accuracy"] == accuracy(mvmpi, shapes, mine, "means", "--wire", "f16") > 0.5


def test_an_edited_scheme_does_not_resume_from_its_old_weights(model, shapes, mvmpi, tmp_path):
    page = (ROOT / "docs/own-scheme.md").read_text()
    source = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    command = (
        "train",
        shapes,
        "--base",
        model,
        "--out",
        tmp_path / "m",
        "--scheme",
        tmp_path / "s.py",
    )
    (tmp_path / "s.py").write_text(source.replace("layout.sizes.hidden", "9"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("mvmpi.training.deploy.export_scheme", lambda *_: 1 / 0)
        mvmpi(*command)
    gc.collect()  # lets go of the failed run's lock, as its process ending would
    (tmp_path / "s.py").write_text(source)
    assert mvmpi(*command).returncode == 0


def test_minutes_cut_training_short_and_weights_come_from_a_file(shapes, mvmpi, tmp_path):
    save_file(untrained("resnet10t").state_dict(), tmp_path / "start.safetensors")
    options = "--weights", tmp_path / "start.safetensors", "--epochs", 1e6, "--minutes", 0.02
    assert mvmpi("train", shapes, "--out", tmp_path / "model", *SMALL, *options).returncode == 0
    assert 0 < Model.load(tmp_path / "model").training["images"] < 1e5


def test_without_pretrained_weights_it_stops(shapes, mvmpi, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    message = the_message(mvmpi("train", shapes, "--out", tmp_path / "model", *SMALL))
    assert "cannot fetch pretrained weights" in message and "--from-scratch" in message
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--backbone", "resnet17"], "unknown backbone 'resnet17'"),
        ([*SCRATCH, "--cut", "nose"], "cannot cut the backbone at 'nose'"),
        ([*SCRATCH, "--scheme", "best"], "unknown scheme 'best'"),
        (["--weights", bundled.OBJECTS], "pickles are never opened"),
        (["--base", bundled.MODEL, "--any-views", "--scheme", "vote"], "nothing to learn 28 of"),
        (["--base", bundled.MODEL, "--epochs", 1], "--base already settles --epochs"),
    ],
)
def test_refusals_leave_nothing(shapes, mvmpi, tmp_path, options, cause):
    assert cause in the_message(mvmpi("train", shapes, "--out", tmp_path / "model", *options))
    assert not list(tmp_path.iterdir())


def test_a_model_is_not_replaced_unasked(model, shapes, mvmpi):
    assert "--force" in the_message(mvmpi("train", shapes, "--out", model))
