"""The ring of cameras that shapes are drawn from."""

from dataclasses import dataclass

import numpy as np

POINTS, SHADED = "points 1", "shaded 1"  # a style's number changes with its look
ELEVATION = np.radians(30)


@dataclass(frozen=True)
class Rendering:
    views: int = 12
    size: int = 64
    hide: float = 0.0
    style: str = POINTS

    def cameras(self) -> np.ndarray:
        """Give each camera's right, up and towards-the-camera axes as the columns of a matrix."""
        azimuth = 2 * np.pi * np.arange(self.views) / self.views
        sin, cos = np.sin(azimuth), np.cos(azimuth)
        right = np.stack([cos, np.zeros(self.views), -sin], axis=1)
        height = np.full(self.views, np.tan(ELEVATION))
        near = np.cos(ELEVATION) * np.stack([sin, height, cos], axis=1)
        return np.stack([right, np.cross(near, right), near], axis=2).astype(np.float32)

    def windows(self, random: np.random.Generator) -> np.ndarray:
        """Leave each camera one square, placed at random, of 1 - `hide` of its image."""
        side = max(1, round(self.size * (1 - self.hide) ** 0.5))
        corners = random.integers(self.size - side + 1, size=(2, self.views, 1))
        offsets = np.arange(self.size) - corners
        rows, columns = (offsets >= 0) & (offsets < side)
        return rows[:, :, None] & columns[:, None, :]
