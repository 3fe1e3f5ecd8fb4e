"""Answers without MPI, as `mvmpi eval` gives them, from one pass of CNN1 for many trials."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.jpeg import after_jpeg
from mvmpi.data.views import evenly_spaced
from mvmpi.data.views_file import ViewsFile
from mvmpi.evaluation import Outcome, Trial, maps_of
from mvmpi.model import Model
from mvmpi.node.engines import open_engine
from mvmpi.node.role import Choices


class Judge:
    def __init__(
        self,
        model: Path,
        data: Path,
        engine: str = "onnx",
        ranks: int | None = None,
        limit: int | None = None,
        *,
        jpeg: bool = False,
    ) -> None:
        self.model, views = Model.load(model), ViewsFile(data)
        self._engine = open_engine(engine, self.model, threads=1)
        objects = views.select(None)[:limit]
        self.truths = views.labels_among(self.model.classes, objects)
        cnn1, fit = self._engine.cnn1(), self.model.preprocessing
        own, *others = self.views = evenly_spaced(ranks or views.count, views.count)
        far = (lambda image: cnn1(after_jpeg(image[0])[None])) if jpeg else cnn1
        parts = (
            maps_of(run, fit, views, objects, some) for run, some in ((cnn1, [own]), (far, others))
        )
        self.maps = np.array([mine + theirs for mine, theirs in zip(*parts, strict=True)])

    def trial(self, choices: Choices) -> Trial:
        return Trial(self.model, self._engine, choices, len(self.views))

    def outcome(self, choices: Choices, maps: np.ndarray | None = None) -> Outcome:
        maps = self.maps if maps is None else maps
        return Trial(self.model, self._engine, choices, maps.shape[1]).run(maps)

    def figures(self, outcome: Outcome, against: Outcome | None = None) -> dict[str, Any]:
        figures = outcome.figures(self.truths, self.model.classes)
        del figures["classes"]
        if against:
            figures["paired"] = paired(outcome.right(self.truths), against.right(self.truths))
        return figures


def paired(right: np.ndarray, other: np.ndarray) -> dict[str, float]:
    """Give the gain in points on the same objects, its 95% interval, and McNemar's exact p."""
    from scipy.stats import binomtest, norm

    wins, losses = int(np.sum(right & ~other)), int(np.sum(other & ~right))
    # Half an object more in each cell keeps the interval honest when few differ (Agresti and Min).
    count, gain, differ = len(right) + 2, wins - losses, wins + losses + 1
    spread = norm.ppf(0.975) * (differ - gain**2 / count) ** 0.5
    return {
        "points": 100 * gain / len(right),
        "low": 100 * (gain - spread) / count,
        "high": 100 * (gain + spread) / count,
        "p": binomtest(wins, wins + losses).pvalue if wins + losses else 1.0,
    }
