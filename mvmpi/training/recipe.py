"""What the user asks of training."""

import math
from dataclasses import dataclass
from pathlib import Path

from mvmpi.model import Sizes


@dataclass(frozen=True)
class StepOne:
    """How CNN1 is made. A checkpoint resumes only under the same settings."""

    backbone: str
    cut: str | None
    size: int | None
    weights: Path | None
    from_scratch: bool
    teacher: Path | None
    epochs: float
    learning_rate: float
    seed: int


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

    @property
    def features_s(self) -> float:
        return 0.1 * 60 * self.minutes

    @property
    def step_two_s(self) -> float:
        return 0.15 * 60 * self.minutes
