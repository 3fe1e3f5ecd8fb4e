"""Input past a stated limit is refused within little memory."""

import resource

import numpy as np
import pytest
import trimesh
from PIL import Image

from tests.support import MVMPI, run, the_message


def too_many_pixels(folder):
    (folder / "chair").mkdir()
    Image.new("1", (12_000, 12_000)).save(folder / "chair/huge.png")
    return "eval", folder, "--any-views"


def too_many_faces(folder):
    """A small file that places one part many times: 20 million faces, if they were built."""
    scene = trimesh.Scene({"ball": trimesh.creation.icosphere(5)})
    for number in range(999):
        scene.graph.update(f"copy{number}", matrix=np.eye(4), geometry="ball")
    scene.export(folder / "balls.glb")
    return "render", folder / "balls.glb", folder / "out.h5"


def too_large_a_mesh(folder):
    with (folder / "huge.stl").open("wb") as file:
        file.truncate(1 << 30)
    return "render", folder / "huge.stl", folder / "out.h5"


def linked(folder, names):
    Image.new("L", (4, 4)).save(first := folder / ".first.png")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).hardlink_to(first)
    return "train", folder, "--out", folder / "model"


def too_many_views(folder):
    return linked(folder, (f"cup/{cup}/{view}.png" for cup in "ab" for view in range(257)))


def too_many_classes(folder):
    return linked(folder, (f"c{number}/a.png" for number in range(10_001)))


@pytest.mark.parametrize(
    "make, cause",
    [
        (too_many_pixels, "has over 120,000,000 pixels"),
        (too_many_faces, "has 20,480,000 faces"),
        (too_large_a_mesh, "is over 200 MB"),
        (too_many_views, "has 257 different views, and the limit is 256"),
        (too_many_classes, "has 10,001 classes, and the limit is 10,000"),
    ],
)
def test_a_refusal_fits_in_300_mb(tmp_path, make, cause):
    done = run(
        ["env", "OPENBLAS_NUM_THREADS=1", *MVMPI, *make(tmp_path)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (300 << 20,) * 2),
    )
    assert cause in the_message(done)
