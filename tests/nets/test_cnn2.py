import numpy as np
import torch

from mvmpi import bundled
from mvmpi.model import Model
from mvmpi.nets.cnn2 import Dropout
from mvmpi.node.engines import OnnxEngine
from tests import reference


def test_the_bundled_cnn2_uses_where_things_are_in_a_map():
    classify = OnnxEngine(Model.load(bundled.MODEL), threads=1).stage("safs", "classify")
    maps, digest = reference.maps_of(0)[:1].astype(np.float32), np.zeros((1, 256), np.float32)
    upright, upside_down = (classify(each.copy(), digest)[0] for each in (maps, maps[..., ::-1]))
    assert np.abs(upright - upside_down).max() > 0.05


def test_dropout_drops_its_share_anywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.2)(torch.ones(20_000, 8))
    torch.testing.assert_close(
        (dropped == 0).float().mean(0), torch.full([8], 0.2), atol=0.01, rtol=0
    )
    assert abs(dropped.mean() - 1) < 0.005 and Dropout(0.2).eval()(dropped) is dropped
