"""What the user asks of training. None leaves a choice to what suits the data."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mvmpi.model import Sizes


@dataclass(frozen=True)
class StepOne:
    """How CNN1 is made. A checkpoint resumes only under the same settings."""

    backbone: str | None = None
    cut: str | None = None
    size: int | None = None
    grid: int | None = None
    weights: Path | None = None
    from_scratch: bool = False
    teacher: Path | None = None
    cnn1: Literal["auto", "frozen", "tuned"] = "auto"
    epochs: float | None = None
    learning_rate: float | None = None
    seed: int = 0
    fold: tuple[int, int] | None = None


@dataclass(frozen=True)
class StepTwo:
    """How each scheme's own layers and CNN2 are made."""

    schemes: list[str]
    sizes: Sizes
    epochs: float
    drop_views: bool


@dataclass(frozen=True)
class Budget:
    """Shares of `--minutes`; the tenth that is left goes to export and its checks."""

    minutes: float = math.inf

    @property
    def step_one_s(self) -> float:
        return 0.65 * 60 * self.minutes

    def features_s(self, *, frozen: bool) -> float:
        """With no step one to pay for, its share goes to seeing all the data."""
        return (0.6 if frozen else 0.1) * 60 * self.minutes

    def step_two_s(self, *, frozen: bool) -> float:
        return (0.3 if frozen else 0.15) * 60 * self.minutes
