"""Draw a point cloud from a ring of cameras.

Each point is a small square. Its three channels are its nearness to the camera, how squarely the
surface there faces the camera, and how level that surface is. None changes in a mirror, so
training may flip an image.
"""

from dataclasses import dataclass

import numpy as np

STYLE = "points 1"
POINTS = 1024
NEIGHBOURS = 10
ELEVATION = np.radians(30)
FILL = 0.96
DARKEST = 55  # leaves the faintest point well clear of the black background


@dataclass(frozen=True)
class Rendering:
    views: int = 12
    size: int = 64
    hide: float = 0.0
    style: str = STYLE


def draw(cloud: np.ndarray, rendering: Rendering, seed: int) -> np.ndarray:
    """Draw (n, 3) points, y up, as (views, size, size, 3) bytes."""
    if len(cloud) > POINTS:
        cloud = np.random.default_rng(0).permutation(cloud)[:POINTS]
    points = cloud - cloud.mean(axis=0, dtype=np.float64)
    points = (points / np.linalg.norm(points, axis=1).max()).astype(np.float32)
    normals = _normals(points)
    cameras = _cameras(rendering.views)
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
    if rendering.hide:
        canvas *= _windows(rendering, np.random.default_rng(seed))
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


def _cameras(views: int) -> np.ndarray:
    """Give each camera's right, up and towards-the-camera axes as the columns of a matrix."""
    azimuth = 2 * np.pi * np.arange(views) / views
    sin, cos = np.sin(azimuth), np.cos(azimuth)
    right = np.stack([cos, np.zeros(views), -sin], axis=1)
    near = np.cos(ELEVATION) * np.stack([sin, np.full(views, np.tan(ELEVATION)), cos], axis=1)
    return np.stack([right, np.cross(near, right), near], axis=2).astype(np.float32)


def _grow(canvas: np.ndarray) -> None:
    """Spread every point by one pixel up and down."""
    before = canvas.copy()
    np.maximum(canvas[:, 1:], before[:, :-1], out=canvas[:, 1:])
    np.maximum(canvas[:, :-1], before[:, 1:], out=canvas[:, :-1])


def _windows(rendering: Rendering, random: np.random.Generator) -> np.ndarray:
    """Leave each camera one square, placed at random, of 1 - `hide` of its image."""
    side = max(1, round(rendering.size * (1 - rendering.hide) ** 0.5))
    corners = random.integers(rendering.size - side + 1, size=(2, rendering.views, 1))
    offsets = np.arange(rendering.size) - corners
    rows, columns = (offsets >= 0) & (offsets < side)
    return rows[:, :, None] & columns[:, None, :]
