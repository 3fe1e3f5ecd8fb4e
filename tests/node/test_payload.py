"""The paper's byte counts, with its AlexNet on twelve real ranks."""

import numpy as np
import pytest

from benchmarks.judge import Judge
from mvmpi import bundled, cli
from mvmpi.bundled.shapes import generate
from mvmpi.data.render_all import render_all
from mvmpi.data.ring import Rendering
from mvmpi.results.record import Record
from mvmpi.results.tables import Work
from tests.support import infer

N, M, K, R, OBJECTS = 256, 36, 12, 256, 6


@pytest.fixture(scope="module")
def alexnet(tmp_path_factory):
    """Barely trained, and with a narrow CNN2, neither of which changes what is sent."""
    folder = tmp_path_factory.mktemp("alexnet")
    render_all(folder / "data.h5", *generate(each=2, split="train", seed=2), Rendering(views=2))
    options = f"""train {folder}/data.h5 --out {folder}/model --backbone alexnet --from-scratch
        --epochs 0 --head-epochs 0 --scheme max --scheme esafs --scheme mrvp-max"""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mvmpi.nets.cnn2.ALEXNET_HIDDEN", 16)
        # The closing table's timing is of no use here.
        patch.setattr("mvmpi.node.cost.median_ms", lambda work: 0.0)
        patch.setattr("mvmpi.training.step_two.MIN_STEPS", 1)
        patch.setattr("mvmpi.training.deploy.CALIBRATION_IMAGES", 8)
        assert cli.main(options.split()) == 0
    return folder / "model"


def payloads(model, scheme, *options):
    options = "--model", model, "--scheme", scheme, "--wire", "f32", "--limit", OBJECTS, *options
    return [frame["payload_bytes"] for frame in infer(K, *options)[0]]


def test_max(alexnet):
    assert payloads(alexnet, "max") == [405_504] * OBJECTS


@pytest.mark.parametrize("transport", ["collective", "p2p"])
def test_esafs(alexnet, transport):
    significance = Judge(alexnet, bundled.OBJECTS, limit=OBJECTS).maps.mean(axis=3)
    lost = (significance[:, 0] < significance.max(axis=1)).sum(axis=1)
    expected = 4 * N * (K - 1) + N * (K - 1) + 4 * M * lost
    # Two views' means of a map can differ in the last bit only, by the order of their sums.
    counted = np.array(payloads(alexnet, "esafs", "--transport", transport))
    assert {*np.abs(counted - expected)} <= {0, 4 * M}
    assert np.median(counted - expected) == 0


def test_mrvp(alexnet, tmp_path):
    counted = payloads(alexnet, "mrvp-max", "--record", tmp_path / "run.h5")
    spans = Record.load(tmp_path / "run.h5").spans
    dominant = np.sort(spans[spans["work"] == Work.cnn2], order="frame")["rank"]
    assert dominant.any()
    assert counted == [4 * (R + 1) * (K - 1) + (K - 1) + (4 * R + 8) * bool(d) for d in dominant]
