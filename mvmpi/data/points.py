"""Draw a point cloud from a ring of cameras.

Each point is a small square. Its three channels are its nearness to the camera, how squarely the
surface there faces the camera, and how level that surface is. None changes in a mirror, so
training may flip an image.
"""

import numpy as np

from mvmpi.data.ring import Rendering

MOST_POINTS = 1024
NEIGHBOURS = 10
FILL = 0.96
DARKEST = 55  # leaves the faintest point well clear of the black background


def draw_points(cloud: np.ndarray, rendering: Rendering) -> np.ndarray:
    """Draw (n, 3) points, y up, as (views, size, size, 3) bytes."""
    if len(cloud) > MOST_POINTS:
        cloud = np.random.default_rng(0).permutation(cloud)[:MOST_POINTS]
    points = cloud - cloud.mean(axis=0, dtype=np.float64)
    points = (points / np.linalg.norm(points, axis=1).max()).astype(np.float32)
    normals = _normals(points)
    cameras = rendering.cameras()
    right, up, near = np.moveaxis(points @ cameras, -1, 0)
    facing = np.abs(normals @ cameras)[..., 2]
    level = np.abs(normals[:, 1])

    # Nearness is the highest byte, so the largest colour at a pixel is the nearest point's.
    colours = _shade((near + 1) / 2) << 16 | _shade(facing) << 8 | _shade(level)
    size = rendering.size
    columns = ((1 + FILL * right) / 2 * size).astype(int)
    rows = ((1 - FILL * up) / 2 * size).astype(int)
    canvas = np.zeros((rendering.views, size, size), "<u4")
    np.maximum.at(canvas, (np.arange(rendering.views)[:, None], rows, columns), colours)
    for _ in range(max(1, round(size / 64))):
        _grow(canvas)
        _grow(canvas.swapaxes(1, 2))
    return np.ascontiguousarray(canvas[..., None].view(np.uint8)[..., 2::-1])


def _shade(share: np.ndarray) -> np.ndarray:
    return (DARKEST + (255 - DARKEST) * share.clip(0, 1)).astype(np.uint32)


def _normals(points: np.ndarray) -> np.ndarray:
    """Find the direction in which each point's neighbours spread least."""
    distances = (points**2).sum(axis=1) - 2 * points @ points.T
    count = min(NEIGHBOURS, len(points))
    patches = points[np.argpartition(distances, count - 1, axis=1)[:, :count]]
    patches -= patches.mean(axis=1, keepdims=True)
    return np.linalg.eigh(patches.swapaxes(1, 2) @ patches).eigenvectors[..., 0]


def _grow(canvas: np.ndarray) -> None:
    """Spread every point by one pixel up and down."""
    before = canvas.copy()
    np.maximum(canvas[:, 1:], before[:, :-1], out=canvas[:, 1:])
    np.maximum(canvas[:, :-1], before[:, 1:], out=canvas[:, :-1])
