"""What one frame costs a node, measured on one thread of this machine."""

import time
from collections.abc import Callable

import numpy as np

from mvmpi.model import Model
from mvmpi.node.engines import OnnxEngine
from mvmpi.node.role import Choices, Role


def median_ms(work: Callable[[], object], runs: int = 15) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def node_costs(model: Model, ranks: int) -> dict[str, tuple[float, float]]:
    """For each scheme, give the ms that a camera computes, and those that p or CNN2's rank adds."""
    engine, size = OnnxEngine(model, threads=1), model.preprocessing.size
    image = np.random.default_rng(0).integers(256, size=(1, size, size, 3), dtype=np.uint8)
    cnn1 = engine.cnn1()
    cnn1_ms, maps = median_ms(lambda: cnn1(image)), cnn1(image)[0][0]

    def cost(role: Role) -> tuple[float, float]:
        summary = role.summarise(maps)
        camera_ms = cnn1_ms + median_ms(lambda: role.summarise(maps))
        return camera_ms, median_ms(lambda: role.rehearse(maps, summary))

    return {name: cost(Role(model, engine, Choices(name), 0, ranks)) for name in model.schemes}
