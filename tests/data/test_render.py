import json

import h5py
import numpy as np
import pytest

from mvmpi import bundled
from mvmpi.data.points import draw_points
from mvmpi.data.ring import Rendering
from mvmpi.data.views_file import ViewsFile
from tests.support import the_message

CLOUDS = np.random.default_rng(0).normal(size=(3, 200, 3)).astype(np.float32) * [1, 2, 0.5]


def folder_of(path, clouds=CLOUDS, labels=(1, 0, 1), names=b"cup\nsaucer\n"):
    path.mkdir()
    (path / "shape_names.txt").write_bytes(names)
    for split in "train", "test":
        with h5py.File(path / f"ply_data_{split}0.h5", "w") as file:
            file["data"], file["label"] = clouds, np.c_[list(labels)]
    return path


def test_a_folder_becomes_a_views_file(tmp_path, mvmpi):
    out = tmp_path / "views.h5"
    assert mvmpi("render", folder_of(tmp_path / "in"), out, "--split", "test").returncode == 0
    views = ViewsFile(out)
    assert views.names == ["saucer_test_0001", "cup_test_0001", "saucer_test_0002"]
    assert (views.count, views.rendering["size"]) == (12, 64)
    assert (views.image(1, 5) == draw_points(CLOUDS[1].astype(np.float32), Rendering())[5]).all()
    assert "--force" in the_message(mvmpi("render", tmp_path / "in", out))


def test_up_is_up_and_the_nearest_point_is_brightest():
    """A pole, with a ball low on the side of the first camera."""
    pole = np.c_[np.zeros(100), np.linspace(-1, 1, 100), np.zeros(100)]
    ball = np.random.default_rng(0).normal([0, -0.8, 0.5], 0.08, (100, 3))
    images = draw_points(np.r_[pole, ball], Rendering(views=4))[..., 0]
    widths = (images[0] > 0).sum(axis=1)
    assert widths[:24].max() <= 3 < widths[40:].max()
    from_the_side = images[1].sum(axis=0)
    assert np.flatnonzero(images[1][:20].any(axis=0)).min() > from_the_side.nonzero()[0].min() + 8
    ball_rows = [(image > 0).sum(axis=1).argmax() for image in images]
    assert images[0][ball_rows[0]].max() > images[2][ball_rows[2]].max()


def test_place_and_scale_do_not_matter_and_turning_shifts_the_views():
    cloud = CLOUDS[0]
    plain = draw_points(cloud, Rendering())
    assert (draw_points(50 * cloud + 1000, Rendering()) != plain).mean() < 0.005
    turned = draw_points(cloud[:, [2, 1, 0]] * [1, 1, -1], Rendering())
    assert (np.roll(plain, 3, axis=0) != turned).mean() < 0.005


def test_z_up_gives_the_same_views(tmp_path, mvmpi):
    mvmpi("render", folder_of(tmp_path / "y"), tmp_path / "y.h5")
    lying = CLOUDS[..., [0, 2, 1]] * [1, -1, 1]
    mvmpi("render", folder_of(tmp_path / "z", lying), tmp_path / "z.h5", "--up", "z")
    assert ViewsFile(tmp_path / "y.h5").digest == ViewsFile(tmp_path / "z.h5").digest


def test_hiding_leaves_each_camera_its_own_window(tmp_path, mvmpi):
    clouds = np.random.default_rng(0).uniform(-1, 1, (3, 1024, 3))
    mvmpi("render", folder_of(tmp_path / "in", clouds), tmp_path / "v.h5", "--hide", 0.75)
    views = ViewsFile(tmp_path / "v.h5")
    shown = np.array([views.image(0, view).any(axis=2) for view in range(12)])
    assert shown.mean(axis=(1, 2)).max() <= 0.25
    assert len({window.any(axis=0).argmax() for window in shown}) > 3


def test_class_names_as_windows_saves_them(tmp_path, mvmpi):
    names = "\ufefftasse à café \r\nsaucer\r\n\r\n".encode()
    mvmpi("render", folder_of(tmp_path / "in", names=names), tmp_path / "views.h5")
    assert ViewsFile(tmp_path / "views.h5").classes == ["tasse à café", "saucer"]


@pytest.mark.parametrize(
    "fault, cause",
    [
        ({"labels": (0, 2, 1)}, "shape 1: label 2 is not among the 2 classes"),
        ({"clouds": CLOUDS * [[[1]], [[1]], [[np.nan]]]}, "shape 2: its points are not finite"),
        ({"clouds": CLOUDS[..., :2]}, "data has shape (3, 200, 2)"),
        ({"names": b"cup\n\nsaucer"}, "line 2"),
        ({"names": "cup\nsaucer".encode("utf-16")}, "Save it as UTF-8"),
    ],
)
def test_bad_clouds_are_named_and_leave_no_file(tmp_path, mvmpi, fault, cause):
    done = mvmpi("render", folder_of(tmp_path / "in", **fault), tmp_path / "views.h5")
    assert cause in the_message(done)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_views_drawn_another_way_are_refused(shapes, mvmpi):
    assert "--size 32" in the_message(mvmpi("eval", shapes))
    assert mvmpi("eval", shapes, "--any-views", "--limit", 2).returncode == 0


def test_a_flipped_bit_in_an_image_is_noticed(tmp_path, mvmpi):
    data = bytearray(bundled.OBJECTS.read_bytes())
    with h5py.File(bundled.OBJECTS) as file:
        data[file["images"].id.get_chunk_info(13).byte_offset + 40] ^= 1
    (tmp_path / "views.h5").write_bytes(data)
    assert "view 1 of chair_1" in the_message(mvmpi("eval", tmp_path / "views.h5"))
    assert json.loads(mvmpi("eval", tmp_path / "views.h5", "--limit", 1, "--json").stdout)
