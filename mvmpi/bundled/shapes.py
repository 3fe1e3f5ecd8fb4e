"""Generates the bundled objects: `python -m mvmpi.bundled.shapes OUT.h5`.

Each is a few boxes and turned surfaces with seeded proportions, sampled as points, y up.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mvmpi.data.meshes import sample
from mvmpi.data.points import MOST_POINTS
from mvmpi.data.render_all import render_all
from mvmpi.data.ring import Rendering
from mvmpi.data.views import Catalogue
from mvmpi.files import check_output

Triangles = np.ndarray  # (n, 3 corners, 3)
Span = tuple[float, float]
Vary = Callable[[float], float]


def sheet(grid: np.ndarray) -> Triangles:
    """Join a (rows, columns, 3) grid of points."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.concatenate(
        [np.stack(each, axis=2).reshape(-1, 3, 3) for each in ((a, b, c), (a, c, d))]
    )


def box(x: Span, y: Span, z: Span) -> Triangles:
    corners = np.stack(np.meshgrid(x, y, z, indexing="ij"), axis=-1)
    return np.concatenate([sheet(corners.take(side, axis)) for axis in range(3) for side in (0, 1)])


def turned(*profile: Span, at: Span = (0, 0)) -> Triangles:
    """Turn a line of (radius, height) points about an upright axis."""
    radius, height = np.array(profile, float).T[..., None]
    angle = np.linspace(0, 2 * np.pi, 33)
    x, z = at[0] + radius * np.cos(angle), at[1] + radius * np.sin(angle)
    return sheet(np.stack(np.broadcast_arrays(x, height, z), axis=-1))


def legs(width: float, depth: float, height: float, thick: float) -> list[Triangles]:
    return [
        box((x - thick, x + thick), (0, height), (z - thick, z + thick))
        for x in (thick - width, width - thick)
        for z in (thick - depth, depth - thick)
    ]


def table(vary: Vary) -> list[Triangles]:
    w, d, h = vary(0.8), vary(0.5), vary(0.75)
    return [box((-w, w), (h, h + 0.05), (-d, d)), *legs(w, d, h, vary(0.035))]


def chair(vary: Vary) -> list[Triangles]:
    w, h = vary(0.23), vary(0.45)
    back = box((-w, w), (h, h + vary(0.5)), (-w, 0.04 - w))
    return [box((-w, w), (h, h + 0.04), (-w, w)), back, *legs(w, w, h, 0.02)]


def stool(vary: Vary) -> list[Triangles]:
    r, h = vary(0.19), vary(0.7)
    seat = turned((0, h), (r, h), (r, h + 0.05), (0, h + 0.05))
    rest = turned((r, 0.3 * h), (r, 0.3 * h + 0.03))
    return [seat, rest, *legs(0.75 * r, 0.75 * r, h, 0.015)]


def sofa(vary: Vary) -> list[Triangles]:
    w, d, h = vary(1.0), vary(0.42), vary(0.8)
    arms = [box((x, x + 0.18), (0, 0.6), (-d, d)) for x in (-w - 0.18, w)]
    return [box((-w, w), (0.05, 0.42), (-d, d)), box((-w, w), (0.4, h), (-d, 0.2 - d)), *arms]


def bed(vary: Vary) -> list[Triangles]:
    w, d = vary(0.75), vary(1.05)
    pillows = [box((x - 0.25, x + 0.25), (0.5, 0.62), (0.1 - d, 0.45 - d)) for x in (-w / 2, w / 2)]
    head = box((-w, w), (0, vary(1.0)), (-d - 0.06, -d))
    return [box((-w, w), (0.2, 0.5), (-d, d)), head, *pillows, *legs(w, d, 0.2, 0.04)]


def bookshelf(vary: Vary) -> list[Triangles]:
    w, h = vary(0.45), vary(1.8)
    shelves = [box((-w, w), (y, y + 0.02), (0, 0.3)) for y in np.linspace(0, h, round(vary(6)))]
    sides = [box((x, x + 0.02), (0, h), (0, 0.3)) for x in (-w, w)]
    return [*shelves, *sides, box((-w, w), (0, h), (0, 0.01))]


def stairs(vary: Vary) -> list[Triangles]:
    w, rise, run = vary(0.5), vary(0.18), vary(0.27)
    return [
        box((-w, w), (step * rise, (step + 1) * rise), (-(step + 1) * run, -step * run))
        for step in range(round(vary(9)))
    ]


def laptop(vary: Vary) -> list[Triangles]:
    w, d = vary(0.17), vary(0.23)
    screen = box((-w, w), (0, d), (-0.008, 0))
    screen[..., 2] -= vary(0.3) * screen[..., 1]
    return [box((-w, w), (0, 0.015), (0, d)), screen]


def bottle(vary: Vary) -> list[Triangles]:
    r, h, neck = vary(0.38), vary(1.8), vary(0.13)
    return [turned((0, 0), (r, 0), (r, h), (0.8 * r, h + 0.2), (neck, h + 0.45), (neck, h + 1.1))]


def bowl(vary: Vary) -> list[Triangles]:
    depth = vary(0.7)
    curve = [(np.sin(a), depth * (1 - np.cos(a))) for a in np.linspace(0.35, 1.5, 8)]
    return [turned((0, curve[0][1]), *curve)]


def cone(vary: Vary) -> list[Triangles]:
    r = vary(0.36)
    return [
        turned((r, 0), (0.04, vary(1.3))),
        box((-r - 0.1, r + 0.1), (-0.04, 0), (-r - 0.1, r + 0.1)),
    ]


def lamp(vary: Vary) -> list[Triangles]:
    h, r = vary(1.0), vary(0.38)
    stand = turned((0, 0), (0.22, 0), (0.22, 0.04), (0.03, 0.08), (0.03, h + 0.1))
    return [stand, turned((r, h - 0.1), (0.55 * r, h + vary(0.35)))]


KINDS: Sequence[Callable[[Vary], list[Triangles]]] = (
    table, chair, stool, sofa, bed, bookshelf, stairs, laptop, bottle, bowl, cone, lamp,
)  # fmt: skip


def generate(each: int, split: str, seed: int) -> tuple[Catalogue, list[np.ndarray]]:
    """Make `each` objects of every kind."""
    random = np.random.default_rng(seed)

    def vary(usual: float) -> float:
        return usual * random.uniform(0.8, 1.2)

    classes = [kind.__name__ for kind in KINDS]
    labels = np.tile(np.arange(len(KINDS)), each)
    names = [f"{classes[label]}_{n // len(KINDS) + 1}" for n, label in enumerate(labels)]
    clouds = [sample(np.concatenate(KINDS[label](vary)), MOST_POINTS, random) for label in labels]
    return Catalogue(classes, names, labels, [split] * len(names)), clouds


if __name__ == "__main__":
    check_output(out := Path(sys.argv[1]), force=False)
    render_all(out, *generate(each=3, split="test", seed=0), Rendering())
