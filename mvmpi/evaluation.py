"""Judge schemes without MPI, by running their protocols on the link that needs none."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.views import UNLABELLED, Views
from mvmpi.model import Model
from mvmpi.node.engines import Engine, Stage
from mvmpi.node.local_link import run_locally
from mvmpi.node.protocols import PROTOCOLS
from mvmpi.node.role import Answer, Choices, Role
from mvmpi.parallel import on_all_cores
from mvmpi.results.metrics import class_accuracies, mean_average_precision, wilson_interval

ObjectMaps = Sequence[np.ndarray | None] | np.ndarray  # (N, m) for each view that there is


def maps_of(
    cnn1: Stage, fit: Preprocessing, views: Views, objects: Iterable[int], subset: Sequence[int]
) -> Iterator[list[np.ndarray | None]]:
    """Yield each object's maps, made one image at a time as the nodes make them."""

    def of_object(index: int) -> list[np.ndarray | None]:
        return [
            cnn1(views.read(index, view, fit)[None])[0][0] if views.present[index, view] else None
            for view in subset
        ]

    return on_all_cores(of_object, objects)


class _AfterCnn1:
    """An engine that is handed maps for images, so that many trials share one run of CNN1."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stages: dict[str, Stage] = {}

    def cnn1(self) -> Stage:
        return lambda maps: [maps]

    def stage(self, scheme: str, name: str) -> Stage:
        if name not in self._stages:
            self._stages[name] = self._engine.stage(scheme, name)
        return self._stages[name]


@dataclass
class Outcome:
    labels: list[int] = field(default_factory=list)
    descriptors: list[np.ndarray | None] = field(default_factory=list)
    payload_bytes: list[int] = field(default_factory=list)
    views: list[int] = field(default_factory=list)

    def right(self, truths: np.ndarray) -> np.ndarray:
        return np.array(self.labels) == truths

    def figures(self, truths: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
        """Give `class_accuracy` as the mean over classes, and each class's under `classes`."""
        known = truths != UNLABELLED
        labels, truths = np.array(self.labels)[known], truths[known]
        by_class = class_accuracies(labels, truths)
        described = [self.descriptors[index] for index in np.flatnonzero(known)]
        queries = [index for index, each in enumerate(described) if each is not None]
        vectors = np.array([described[index] for index in queries])
        return {
            "objects": len(self.labels),
            "accuracy": float(np.mean(labels == truths)),
            "accuracy_interval": wilson_interval(labels == truths),
            "class_accuracy": float(np.mean(list(by_class.values()))),
            "map": mean_average_precision(vectors, truths[queries]) if queries else None,
            "payload_bytes": float(np.mean(self.payload_bytes)),
            "views": float(np.mean(self.views)),
            "classes": {classes[label]: share for label, share in by_class.items()},
        }


class Trial:
    """One scheme with one set of choices, on `size` ranks."""

    def __init__(self, model: Model, engine: Engine, choices: Choices, size: int) -> None:
        choices.check(model, size)
        shared = _AfterCnn1(engine)
        self.roles = [Role(model, shared, choices, rank, size) for rank in range(size)]
        self.outcome = Outcome()
        self._root = choices.root
        self._protocol = PROTOCOLS[model.scheme(choices.scheme).protocol]

    def classify(self, maps: ObjectMaps) -> Answer:
        """Classify one object from each rank's maps, and add it to the outcome."""
        exchanges = [
            self._protocol(role, repeat(own).__next__)
            for role, own in zip(self.roles, maps, strict=True)
        ]
        answer, payload_bytes = run_locally(exchanges, self._root)
        self.outcome.labels.append(answer.label)
        self.outcome.payload_bytes.append(payload_bytes)
        self.outcome.views.append(len(answer.ranks))
        self.outcome.descriptors.append(answer.descriptor)
        return answer

    def run(self, objects: Iterable[ObjectMaps]) -> Outcome:
        for maps in objects:
            self.classify(maps)
        return self.outcome
