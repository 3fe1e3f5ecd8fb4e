"""Draw a mesh as MVCNN does: grey and shaded, on white, in perspective."""

import numpy as np
from PIL import Image

from mvmpi.data.ring import Rendering

DISTANCE = 6.0  # from the centre to a camera, in radii
FILL = 0.97
OVERSAMPLING = 2
LIGHT = np.array([-0.2, 0.45, 0.87], np.float32)  # from above the camera's shoulder
AMBIENT, DIFFUSE = 45, 170
DEPTHS = 1 << 22
PIXELS_AT_ONCE = 1 << 22


def draw_shaded(triangles: np.ndarray, rendering: Rendering) -> np.ndarray:
    """Draw (faces, 3, 3) points of the unit ball, y up, as (views, size, size, 3) bytes."""
    a, b, c = triangles.swapaxes(0, 1)
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    size, images = rendering.size * OVERSAMPLING, []
    for camera in rendering.cameras():
        right, up, near = (triangles.reshape(-1, 3) @ camera).T.reshape(3, -1, 3)
        zoom = DISTANCE / (DISTANCE - near)
        # Many meshes wind their faces either way, so each is lit on the side that shows.
        facing = normals @ camera
        lit = (facing @ LIGHT * np.where(facing[:, 2] < 0, -1, 1)).clip(0)
        columns, rows = ((1 + FILL * zoom * each) / 2 * size - 0.5 for each in (right, -up))
        # Unlike distance, `zoom` is linear across a triangle on the screen.
        corners = np.stack([columns, rows, zoom * DEPTHS], axis=2)
        grey = _fill(corners, (AMBIENT + DIFFUSE * lit).astype(np.int32), size)
        images.append(np.array(Image.fromarray(grey).reduce(OVERSAMPLING).convert("RGB")))
    return np.stack(images)


def _fill(corners: np.ndarray, shades: np.ndarray, size: int) -> np.ndarray:
    """Each pixel takes the shade of the nearest triangle of (column, row, nearness) corners."""
    canvas = np.full(size * size, 255, np.int32)
    low, high = (np.ceil(pick.reduce(corners.swapaxes(0, 1))) for pick in (np.minimum, np.maximum))
    boxes = (high - low)[:, 0] * (high - low)[:, 1]
    drawn = np.flatnonzero(boxes)
    batches = np.flatnonzero(np.diff(boxes[drawn].cumsum(dtype=float) // PIXELS_AT_ONCE)) + 1
    for faces in np.split(drawn, batches):
        order = corners[faces, :, 1].argsort(axis=1)
        downwards = corners[faces[:, None], order]
        face, row = _runs(low[faces, 1], high[faces, 1])
        top, middle, bottom = (downwards[face, corner] for corner in range(3))
        above = (row < middle[:, 1])[:, None]
        one = _at_row(top, bottom, row)
        other = _at_row(np.where(above, top, middle), np.where(above, middle, bottom), row)
        width = other[:, 0] - one[:, 0]
        slope = (other[:, 2] - one[:, 2]) / np.where(np.abs(width) < 1e-4, np.inf, width)
        left, right = (np.ceil(pick(one[:, 0], other[:, 0])) for pick in (np.minimum, np.maximum))
        line, column = _runs(left, right)
        nearness = one[line, 2] + slope[line] * (column - one[line, 0])
        # Nearness is in the high bits, so the largest value at a pixel is the nearest face's.
        values = nearness.astype(np.int32) << 8 | shades[faces][face][line]
        np.maximum.at(canvas, (row * size)[line] + column, values)
    return canvas.astype(np.uint8).reshape(size, size)


def _runs(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every whole number of each range, and which range it is of."""
    lengths = (stops - starts).astype(int)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (stops.astype(int) - lengths.cumsum())[owners]


def _at_row(start: np.ndarray, end: np.ndarray, row: np.ndarray) -> np.ndarray:
    share = (row - start[:, 1]) / (end[:, 1] - start[:, 1])
    return start + (end - start) * share[:, None]
