"""CNN1's maps for every view, computed once for all of step two."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mvmpi.console import progress_bar
from mvmpi.model import Backbone
from mvmpi.nets.cnn1 import Cnn1
from mvmpi.nets.engine import DEVICE, on_arrays
from mvmpi.node.engines import load_graph
from mvmpi.training.examples import Examples

CORES = len(os.sched_getaffinity(0))


def deployed_maps(
    graph: Path,
    backbone: Backbone,
    examples: Examples,
    *,
    cache: Path | None = None,
    seconds: float = np.inf,
) -> np.ndarray:
    """Give (objects, views, N, m) maps as nodes compute them.

    They are kept in the file `cache`, if given. When time runs out, the later objects are left out.
    """
    shape = (len(examples), examples.views.count, backbone.maps, backbone.elements)
    maps = np.memmap(cache, np.float16, "w+", shape=shape) if cache else np.empty(shape, np.float32)
    cnn1 = load_graph(graph, threads=1)

    def fill(example: int) -> None:
        images = examples.all_views(example)
        maps[example] = np.concatenate([cnn1(image[None])[0] for image in images])

    deadline, done = time.monotonic() + seconds, 0
    with ThreadPoolExecutor(CORES) as pool, progress_bar("Features", total=len(maps)) as show:
        while done < len(maps) and (not done or time.monotonic() < deadline):
            done += len(list(pool.map(fill, range(len(maps))[done : done + 32 * CORES])))
            show(done, f"{done:,} objects")
    return maps[:done]


def float_maps(cnn1: Cnn1, examples: Examples) -> np.ndarray:
    run = on_arrays(cnn1.to(DEVICE))
    maps = np.stack([run(examples.all_views(example))[0] for example in range(len(examples))])
    cnn1.cpu()
    return maps
