"""Draw many shapes into a views file, on every core."""

import multiprocessing
import signal
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from mvmpi.console import progress_bar
from mvmpi.data.meshes import read_triangles, sample
from mvmpi.data.points import MOST_POINTS, draw_points
from mvmpi.data.ring import SHADED, Rendering
from mvmpi.data.shaded import draw_shaded
from mvmpi.data.views import Catalogue
from mvmpi.data.views_file import write_views
from mvmpi.parallel import keep_freed_memory, on_all_cores

Shape = np.ndarray | str  # a cloud with y up, or the path of a mesh


def render_all(
    path: Path,
    catalogue: Catalogue,
    shapes: Sequence[Shape],
    rendering: Rendering,
    up: str | None = None,
) -> None:
    work = partial(_draw, rendering, up), zip(catalogue.names, shapes, strict=True)
    # Parsing a mesh holds Python's lock, which drawing points does not.
    meshes = isinstance(shapes[0], str)
    drawn = on_all_cores(*work, _processes) if meshes else on_all_cores(*work)

    def counted() -> Iterator[np.ndarray]:
        for done, views in enumerate(drawn):
            show(done, f"{done:,} shapes")
            yield views

    with threadpool_limits(1), progress_bar("Rendering", total=len(shapes)) as show:
        write_views(path, catalogue, counted(), asdict(rendering))


def _draw(rendering: Rendering, up: str | None, named: tuple[str, Shape]) -> np.ndarray:
    name, shape = named
    if isinstance(shape, np.ndarray):
        images = draw_points(shape, rendering)
    elif rendering.style == SHADED:
        images = draw_shaded(read_triangles(shape, up), rendering)
    else:
        cloud = sample(read_triangles(shape, up), MOST_POINTS, np.random.default_rng(0))
        images = draw_points(cloud, rendering)
    if rendering.hide:
        images *= rendering.windows(np.random.default_rng(zlib.crc32(name.encode())))[..., None]
    return images


def _processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    keep_freed_memory()
