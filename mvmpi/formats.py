"""The name and version that each kind of stored data carries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

from mvmpi.errors import UserError


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    made_by: str

    @property
    def stamp(self) -> dict[str, Any]:
        return {"format": f"mvmpi {self.name}", "format_version": self.version}

    def check(self, path: Path, stamp: Mapping[str, Any]) -> None:
        if str(stamp.get("format")) != self.stamp["format"]:
            raise UserError(f"{path} is not an mvmpi {self.name}. Make one with `{self.made_by}`.")
        if stamp["format_version"] > self.version:
            raise UserError(
                f"{path} has format version {stamp['format_version']}, and this mvmpi reads up to "
                f"{self.version}. Upgrade mvmpi."
            )

    def open(self, path: Path, opener: Callable[[Path], h5py.File] = h5py.File) -> h5py.File:
        """Open an HDF5 file of this format."""
        if not path.is_file():
            problem = "is a folder" if path.is_dir() else "does not exist"
            raise UserError(f"{path} {problem}. Name a {self.name} made by `{self.made_by}`.")
        try:
            file = opener(path)
            self.check(path, file.attrs)
        except (OSError, KeyError, RuntimeError) as error:
            if not path.stat().st_size:
                problem = "is empty"
            elif not h5py.is_hdf5(path):
                problem = f"is not an mvmpi {self.name} (it is not HDF5)"
            else:
                problem = f"is cut off, damaged or in use ({error})"
            raise UserError(
                f"{path} {problem}. Copy it again, or make one with `{self.made_by}`."
            ) from error
        return file


MODEL = Format("model", 2, "mvmpi train")
VIEWS = Format("views file", 1, "mvmpi render")
RECORD = Format("run record", 2, "python -m mvmpi.infer --record")
DESCRIPTORS = Format("descriptor file", 1, "python -m mvmpi.infer --descriptors")
