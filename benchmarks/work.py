"""The data and models that `benchmarks/prepare` makes, none of which is in the repository."""

from dataclasses import dataclass
from pathlib import Path

from mvmpi.errors import UserError


@dataclass(frozen=True)
class Work:
    folder: Path | None

    def __getitem__(self, name: str) -> Path:
        if not self.folder or not (self.folder / name).exists():
            raise UserError(
                f"this suite needs {name} in --work FOLDER. docs/benchmarks.md says how to make it."
            )
        return (self.folder / name).resolve()
