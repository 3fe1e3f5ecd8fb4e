"""What a run is asked to do."""

import argparse
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from mvmpi import __version__
from mvmpi.data.cameras import is_cameras_file
from mvmpi.node.role import Choices


@dataclass(frozen=True)
class Stint:
    """One job's part in a run that `mvmpi launch` keeps going."""

    run: str
    seats: list[int]  # each rank's number among all the run's
    of: int
    first_frame: int = 0
    start_s: float = 0.0  # how long the run had lasted when p's monotonic clock read `since`
    since: float = 0.0
    model: str = ""
    pooled: dict[str, Any] | None = None  # what all the hosts of a path pattern held at first
    cameras: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    model: Path
    views: list[Path]
    choices: Choices
    layout: str | None = None
    any_views: bool = False
    split: str | None = None
    limit: int | None = None
    repeat: int = 1
    fps: float | None = None
    deadline: float | None = None  # ms
    min_confidence: float = 0.0
    engine: str = "onnx"
    threads: int | None = None
    transport: str = "collective"
    timeout: float = 30.0
    record: Path | None = None
    stint: Stint | None = None

    @classmethod
    def from_options(cls, args: argparse.Namespace, stint: Stint | None = None) -> "Settings":
        choices = Choices(
            args.scheme, args.root, args.boost, args.wire, args.max_loss, bool(args.descriptors)
        )
        options = {each.name: getattr(args, each.name) for each in fields(cls) if each.name in args}
        return cls(choices=choices, stint=stint, **options)

    @property
    def live(self) -> bool:
        return is_cameras_file(self.views[0])

    def fingerprint(self) -> dict[str, Any]:
        """What all ranks must have alike. Paths may differ; what they hold may not."""
        alike = "split", "limit", "repeat", "fps", "deadline", "transport", "timeout"
        options = asdict(self.choices) | {name: getattr(self, name) for name in alike}
        options["record"] = self.record is not None
        return {"mvmpi version": __version__, "kind of views": self.live} | {
            f"--{name.replace('_', '-')}": value for name, value in options.items()
        }
