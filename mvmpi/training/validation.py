"""What is chosen on the validation objects: wire formats and the cascade's thresholds."""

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
from mvmpi.node.role import NO_ANSWER, Choices
from mvmpi.node.wire import EXACT
from mvmpi.training.features import Features

MAX_WIRE_COST_POINTS = 0.2
# Formats in one group carry the same values, so they cost the same accuracy.
WIRES_BY_PRECISION = (["f16"], ["u8", "u8z"], ["u4", "u4z"])
FEW = 32
THRESHOLDS = 40
ROOTS = 6


@dataclass(frozen=True)
class Validation:
    model: Model
    exact: Features  # from CNN1 in float32
    deployed: Features

    def few(self) -> Features:
        return Features(*(each[:FEW] for each in vars(self.deployed).values()))

    def run(self, choices: Choices, features: Features | None = None) -> Outcome:
        return self._trial(choices).run(features or self.deployed)

    def points(self, outcome: Outcome) -> float:
        return 100 * float(outcome.right(self.deployed.labels).mean())

    @torch.no_grad()
    def float_points(self, scheme: Scheme) -> float:
        logits = (scheme(torch.from_numpy(views))[0] for views in self.exact.whole_objects())
        return 100 * float(np.mean([int(each.argmax()) for each in logits] == self.exact.labels))

    def smallest_wire(self, name: str, exact: Outcome) -> tuple[str, Outcome]:
        """Lower the precision until it costs too much, and take the smallest format met."""
        if not any(exact.payload_bytes):
            return "u8", exact  # with one view nothing travels, so nothing can be measured
        affordable = {EXACT: exact}
        # Four bits do change answers, so they need enough objects to show a loss that small.
        resolves = self._one_object < MAX_WIRE_COST_POINTS
        for group in WIRES_BY_PRECISION[: None if resolves else -1]:
            wire = min(group, key=lambda each: self._sample_bytes(name, each))
            outcome = self.run(Choices(name, wire=wire))
            if self.points(exact) - self.points(outcome) >= MAX_WIRE_COST_POINTS:
                break
            affordable[wire] = outcome
        return min(affordable.items(), key=lambda pair: sum(pair[1].payload_bytes))

    def thresholds(self, name: str) -> list[dict[str, float]]:
        """For each confidence at which p might stop, give the points lost and the views used."""
        role = self._trial(Choices(name)).roles[0]
        if role.size == 1:
            return []  # what more views are worth is unknown, so p will ask for them all
        answers, truths = [], []
        for maps, label in zip(self.deployed, self.deployed.labels, strict=True):
            rows = {v: role.summarise(each) for v, each in enumerate(maps) if each is not None}
            # Any rank may be p, and trying several makes the estimate steadier.
            for root in evenly_spaced(min(ROOTS, role.size), role.size):
                heard: list[int] = []
                staged = []
                for stage in [[root], *poll_stages(root, role.size)]:
                    heard = [*heard, *(view for view in stage if view in rows)]
                    context = np.array([rows[view] for view in heard])
                    staged.append(role.cnn2(maps[root], context, heard) if heard else NO_ANSWER)
                answers.append(staged)
                truths.append(label)
        confidences = np.array([[each.confidence for each in row] for row in answers])
        right = np.array([[each.label for each in row] for row in answers]) == np.c_[truths]
        views = np.array([[len(each.ranks) for each in row] for row in answers])
        return _stopping_curve(confidences, right, views, self._one_object)

    @property
    def _one_object(self) -> float:
        """The least loss, in points, that these objects can show."""
        return 100 / len(self.deployed)

    def _trial(self, choices: Choices) -> Trial:
        self.model.save()
        engine = OnnxEngine(self.model, threads=1)
        return Trial(self.model, engine, choices, self.deployed.present.shape[1])

    def _sample_bytes(self, name: str, wire: str) -> int:
        return sum(self.run(Choices(name, wire=wire), self.few()).payload_bytes)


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
def probe_hits(probe: nn.Module, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Say where CNN1's own probe is right: for each view, and for each object's mean logits."""
    each_view, each_object = [], []
    for views, label in zip(features.whole_objects(), features.labels, strict=True):
        logits = probe(torch.from_numpy(views[0]).mean(dim=2)).numpy()
        each_view.append(logits.argmax(axis=1) == label)
        each_object.append(logits.mean(axis=0).argmax() == label)
    return np.concatenate(each_view), np.array(each_object)
