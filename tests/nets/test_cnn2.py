import numpy as np

from mvmpi import bundled
from mvmpi.model import Model
from mvmpi.node.engines import OnnxEngine
from tests import reference


def test_the_bundled_cnn2_uses_where_things_are_in_a_map():
    classify = OnnxEngine(Model.load(bundled.MODEL), threads=1).stage("safs", "classify")
    maps, digest = reference.maps_of(0)[:1].astype(np.float32), np.zeros((1, 256), np.float32)
    upright, upside_down = (classify(each.copy(), digest)[0] for each in (maps, maps[..., ::-1]))
    assert np.abs(upright - upside_down).max() > 0.05
