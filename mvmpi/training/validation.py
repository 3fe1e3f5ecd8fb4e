"""What is chosen on the validation objects: wire formats and the cascade's thresholds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from mvmpi.data.views import evenly_spaced
from mvmpi.evaluation import Outcome, Trial
from mvmpi.model import Model
from mvmpi.nets.scheme import Scheme
from mvmpi.node.engines import OnnxEngine
from mvmpi.node.protocols import poll_stages
from mvmpi.node.role import Choices
from mvmpi.node.wire import EXACT

MAX_WIRE_COST_POINTS = 0.2
# Formats in one group carry the same values, so they cost the same accuracy.
WIRES_BY_PRECISION = (["f16"], ["u8", "u8z"], ["u4", "u4z"])
SIZE_SAMPLE = 50
THRESHOLDS = 40
ROOTS = 6


@dataclass(frozen=True)
class Validation:
    model: Model
    labels: np.ndarray
    exact_maps: np.ndarray  # from CNN1 in float32
    maps: np.ndarray  # from CNN1 as deployed

    def trial(self, choices: Choices) -> Trial:
        self.model.save()
        engine = OnnxEngine(self.model, threads=len(os.sched_getaffinity(0)))
        return Trial(self.model, engine, choices, self.maps.shape[1])

    @property
    def _one_object(self) -> float:
        """The least loss, in points, that these objects can show."""
        return 100 / len(self.labels)

    def points(self, outcome: Outcome) -> float:
        return 100 * float(outcome.right(self.labels).mean())

    @torch.no_grad()
    def float_points(self, scheme: Scheme) -> float:
        batches = torch.from_numpy(self.exact_maps).split(64)
        labels = torch.cat([scheme(batch)[0].argmax(dim=1) for batch in batches])
        return 100 * float(np.mean(labels.numpy() == self.labels))

    def smallest_wire(self, name: str, exact: Outcome) -> tuple[str, Outcome]:
        """Lower the precision until it costs too much, and take the smallest format met."""
        affordable = {EXACT: exact}
        # Four bits do change answers, so they need enough objects to show a loss that small.
        resolves = self._one_object < MAX_WIRE_COST_POINTS
        for group in WIRES_BY_PRECISION[: None if resolves else -1]:
            wire = min(group, key=lambda each: self._sample_bytes(name, each))
            outcome = self.trial(Choices(name, wire=wire)).run(self.maps)
            if self.points(exact) - self.points(outcome) >= MAX_WIRE_COST_POINTS:
                break
            affordable[wire] = outcome
        return min(affordable.items(), key=lambda pair: sum(pair[1].payload_bytes))

    def thresholds(self, name: str) -> list[dict[str, float]]:
        """For each confidence at which p might stop, give the points lost and the views used."""
        size = self.maps.shape[1]
        role = self.trial(Choices(name)).roles[0]
        summaries = np.array([[role.summarise(view) for view in maps] for maps in self.maps])
        # Any rank may be p, and trying several makes the estimate steadier.
        answers, truths, views = [], [], []
        for root in evenly_spaced(min(ROOTS, size), size):
            asked = [[root]]
            for stage in poll_stages(root, size):
                asked.append(asked[-1] + stage)
            for maps, rows, label in zip(self.maps, summaries, self.labels, strict=True):
                answers.append([role.cnn2(maps[root], rows[ranks], ranks) for ranks in asked])
                truths.append(label)
                views.append([len(ranks) for ranks in asked])
        confidences = np.array([[each.confidence for each in row] for row in answers])
        right = np.array([[each.label for each in row] for row in answers]) == np.c_[truths]
        return _stopping_curve(confidences, right, np.array(views), self._one_object)

    def _sample_bytes(self, name: str, wire: str) -> int:
        return sum(self.trial(Choices(name, wire=wire)).run(self.maps[:SIZE_SAMPLE]).payload_bytes)


def _stopping_curve(
    confidences: np.ndarray, right: np.ndarray, views: np.ndarray, least_loss: float
) -> list[dict[str, float]]:
    """Each argument has a row for each frame and a column for each stage."""
    curve, frames = [], np.arange(len(right))
    candidates = np.quantile(confidences[:, 0], np.linspace(0, 1, THRESHOLDS + 1))
    for threshold in np.unique(candidates.round(4)):
        sure = confidences >= threshold
        sure[:, -1] = True
        stop = sure.argmax(axis=1)
        loss = max(least_loss, 100 * (right[:, -1].mean() - right[frames, stop].mean()))
        row = {"confidence": threshold, "loss": loss, "views": views[frames, stop].mean()}
        curve.append({name: round(float(value), 4) for name, value in row.items()})
    return curve


@torch.no_grad()
def probe_points(probe: nn.Module, maps: np.ndarray, labels: np.ndarray) -> Sequence[float]:
    """Give CNN1's own accuracy from one view, and from the mean of all views' logits."""
    logits = probe(torch.from_numpy(maps).mean(dim=3)).numpy()
    one, mean = (
        logits.argmax(axis=2) == labels[:, None],
        logits.mean(axis=1).argmax(axis=1) == labels,
    )
    return 100 * float(one.mean()), 100 * float(mean.mean())
