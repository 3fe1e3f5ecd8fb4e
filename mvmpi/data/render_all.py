"""Draw many clouds into a views file, on every core."""

import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from mvmpi.console import progress_bar
from mvmpi.data.render import Rendering, draw
from mvmpi.data.views import Catalogue, write_views


def render_all(
    path: Path, catalogue: Catalogue, clouds: Sequence[np.ndarray], rendering: Rendering
) -> None:
    cores = len(os.sched_getaffinity(0))
    batch = 16 * cores  # bounds the images that wait to be written

    def draw_one(index: int) -> np.ndarray:
        return draw(clouds[index], rendering, seed=zlib.crc32(catalogue.names[index].encode()))

    def draw_each() -> Iterator[np.ndarray]:
        for start in range(0, len(clouds), batch):
            show(start, f"{start:,} shapes")
            yield from pool.map(draw_one, range(len(clouds))[start : start + batch])

    with (
        threadpool_limits(1),
        ThreadPoolExecutor(cores) as pool,
        progress_bar("Rendering", total=len(clouds)) as show,
    ):
        write_views(path, catalogue, draw_each(), asdict(rendering))
