import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from mvmpi.bundled import shapes
from mvmpi.data import meshes, shaded
from mvmpi.data.ring import Rendering
from mvmpi.data.views_file import ViewsFile
from tests.support import the_message

CHAIR = np.concatenate(shapes.chair(lambda usual: usual))


def mesh_of(triangles):
    return trimesh.Trimesh(triangles.reshape(-1, 3), np.arange(triangles.size // 3).reshape(-1, 3))


@pytest.mark.parametrize("suffix", ["off", "stl", "obj", "ply", "glb"])
def test_every_format_stands_the_right_way_up(tmp_path, suffix):
    lying = CHAIR[..., [0, 2, 1]] * [1, -1, 1] if suffix in ("off", "stl") else CHAIR
    mesh_of(40 * lying + 900).export(path := tmp_path / f"chair.{suffix}")
    if suffix == "off":  # as some of ModelNet40's are
        path.write_text(path.read_text().replace("OFF\n", "OFF"))
    centred = CHAIR - (CHAIR.min(axis=(0, 1)) + CHAIR.max(axis=(0, 1))) / 2
    expected = centred / np.linalg.norm(centred, axis=2).max()
    np.testing.assert_allclose(meshes.read_triangles(str(path), None), expected, atol=1e-4)


def test_the_bundled_model_names_a_mesh_and_refuses_it_shaded(tmp_path, mvmpi):
    (tmp_path / "in/chair").mkdir(parents=True)
    mesh_of(CHAIR).export(tmp_path / "in/chair/mine.obj")
    mvmpi("render", tmp_path / "in", tmp_path / "points.h5")
    assert (
        json.loads(mvmpi("eval", tmp_path / "points.h5", "--json").stdout)["code"]["accuracy"] == 1
    )
    mvmpi(
        "render",
        tmp_path / "in",
        tmp_path / "s.h5",
        "--style",
        "shaded",
        "--sheet",
        tmp_path / "s.png",
    )
    assert "drawn as 'shaded 1' at --size 224" in the_message(mvmpi("eval", tmp_path / "s.h5"))
    assert ViewsFile(tmp_path / "s.h5").image(0, 0)[0, 0].tolist() == [255] * 3
    assert Image.open(tmp_path / "s.png").width > 12 * 128


def test_a_ball_covers_what_perspective_says_and_is_lit_from_above():
    ball = trimesh.creation.icosphere(4).triangles.astype(np.float32)
    (image,) = shaded.draw_shaded(ball, Rendering(views=1, size=200))[..., 0]
    radius = 100 * shaded.FILL * shaded.DISTANCE / (shaded.DISTANCE**2 - 1) ** 0.5
    assert np.sum(image < 250) == pytest.approx(np.pi * radius**2, rel=0.015)
    assert image[55, 80] > image[100, 100] > image[180, 100]


def test_each_pixel_shows_its_nearest_triangle(monkeypatch):
    """Against solving for every pixel and triangle, in several batches."""
    monkeypatch.setattr(shaded, "PIXELS_AT_ONCE", 900)
    corners = (np.random.default_rng(0).uniform(0, 1, (25, 3, 3)) * [47, 47, 1e6]).astype("f")
    rows, columns = np.mgrid[:48, :48].reshape(2, -1)
    sides = np.concatenate([corners[..., :2], np.ones((25, 3, 1))], axis=2).swapaxes(1, 2)
    weights = np.linalg.solve(sides, np.stack([columns, rows, np.ones(48**2)]))
    nearness = np.where((weights >= 0).all(axis=1), (weights * corners[..., 2:]).sum(axis=1), -1)
    expected = np.where(nearness.max(axis=0) < 0, 255, nearness.argmax(axis=0))
    assert (
        np.mean(shaded._fill(corners, np.arange(25, dtype=np.int32), 48).ravel() == expected)
        > 0.999
    )


@pytest.mark.parametrize(
    "text, cause",
    [
        ("OFF\n3 1 0\n0 0 0\n1 0", "cannot read the mesh"),
        ("OFF\n2000000000 2000000000 0\n0 0 0\n", "cannot read the mesh"),
        ("OFF\n3 1 0\n0 0 0\n1 0 0\n2 0 0\n3 0 1 2\n", "has no surface"),
    ],
)
def test_a_bad_mesh_is_named_and_leaves_no_file(tmp_path, mvmpi, text, cause):
    (tmp_path / "bad.off").write_text(text)
    message = the_message(mvmpi("render", tmp_path / "bad.off", tmp_path / "out.h5"))
    assert cause in message and "bad.off" in message
    assert [path.name for path in tmp_path.iterdir()] == ["bad.off"]
