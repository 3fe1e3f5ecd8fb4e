"""CNN1's maps for every view, computed once and kept on disk for all of step two."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvmpi.console import progress_bar
from mvmpi.evaluation import ObjectMaps, maps_of
from mvmpi.model import Model
from mvmpi.node.engines import load_graph
from mvmpi.training.examples import Examples


@dataclass(frozen=True)
class Features:
    values: np.ndarray  # (objects, views, N, m), with zeros for a view that is not present
    present: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[ObjectMaps]:
        for views, present in zip(self.values, self.present, strict=True):
            yield [maps if there else None for maps, there in zip(views, present, strict=True)]

    def whole_objects(self) -> Iterator[np.ndarray]:
        """Yield (1, K, N, m) for the K views that each object has."""
        return (views[None, there] for views, there in zip(self.values, self.present, strict=True))


def features_of(
    graph: Path, model: Model, examples: Examples, dtype: type, seconds: float = np.inf
) -> Features:
    """Run a graph of CNN1 as nodes do. When time runs out, the later objects are left out."""
    views, backbone = examples.views, model.backbone
    shape = len(examples), len(views.seen), backbone.maps, backbone.elements
    with tempfile.TemporaryFile(dir=model.folder.parent) as file:
        cnn1, blank = load_graph(graph, threads=1), np.zeros(shape[2:])
        each_object = maps_of(cnn1, model.preprocessing, views, examples.objects, views.seen)
        deadline, done = time.monotonic() + seconds, 0
        with progress_bar("Features", total=len(examples)) as show:
            for done, maps in enumerate(each_object, start=1):
                # Through the file, since a full disk under a memory map would be a crash.
                file.write(np.array([blank if each is None else each for each in maps], dtype).data)
                show(done, f"{done:,} objects")
                if time.monotonic() > deadline:
                    break
        file.flush()
        values = np.asarray(np.memmap(file, dtype, "r+", shape=(done, *shape[1:])))
    present = views.present[examples.objects[:done]][:, views.seen]
    return Features(values, present, examples.labels[:done])
