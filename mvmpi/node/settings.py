"""What a run is asked to do, and what each rank checks before it begins."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvmpi import __version__
from mvmpi.data.views import Views, evenly_spaced
from mvmpi.errors import UserError
from mvmpi.model import Model
from mvmpi.node.role import Choices


@dataclass(frozen=True)
class Settings:
    model: Path
    views: Path
    choices: Choices
    split: str | None = None
    limit: int | None = None
    repeat: int = 1
    fps: float | None = None
    engine: str = "onnx"
    threads: int | None = None
    transport: str = "collective"
    timeout: float = 30.0
    record: Path | None = None


class Inputs:
    """The model and the views, opened and found fit for the settings."""

    def __init__(self, settings: Settings, ranks: int) -> None:
        self.model = model = Model.load(settings.model)
        choices = replace(settings.choices, scheme=settings.choices.scheme or model.default_scheme)
        self.settings = replace(settings, choices=choices)
        choices.check(model, ranks)
        self.views = views = Views(settings.views)
        model.check_rendering(views)
        if ranks > views.count:
            raise UserError(
                f"there are {ranks} ranks, but {views.path} has {views.count} views of each "
                f"object. Start at most {views.count} ranks, or render more views."
            )
        self.view_of_rank = evenly_spaced(ranks, views.count)
        self.objects = views.select(settings.split)[: settings.limit]
        self.frames = min(len(self.objects) * settings.repeat, settings.limit or 2**32 - 1)
        self.truths: np.ndarray = views.labels_among(model.classes, self.objects)

    def fingerprint(self) -> dict[str, Any]:
        """What all ranks must have alike. Paths may differ; what they hold may not."""
        settings = self.settings
        options = asdict(settings.choices) | {
            "split": settings.split,
            "limit": settings.limit,
            "repeat": settings.repeat,
            "fps": settings.fps,
            "transport": settings.transport,
            "timeout": settings.timeout,
            "record": settings.record is not None,
        }
        return {
            "mvmpi version": __version__,
            "model": self.model.digest[:12],
            "views file": self.views.digest[:12],
            **{f"--{name.replace('_', '-')}": value for name, value in options.items()},
        }
