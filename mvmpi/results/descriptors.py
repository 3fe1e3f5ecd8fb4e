"""The descriptor file: one unit vector for each object of a run, to look up similar objects."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from mvmpi.errors import UserError
from mvmpi.files import whole
from mvmpi.formats import DESCRIPTORS


@dataclass
class Descriptors:
    space: str  # names the weights that made them; vectors of two spaces cannot be compared
    objects: list[str]
    labels: list[str]
    vectors: np.ndarray

    def save(self, path: Path) -> None:
        with whole(path) as draft, h5py.File(draft, "w") as file:
            file.attrs.update(DESCRIPTORS.stamp, space=self.space)
            file.create_dataset("objects", data=self.objects, dtype=h5py.string_dtype())
            file.create_dataset("labels", data=self.labels, dtype=h5py.string_dtype())
            lengths = np.linalg.norm(self.vectors, axis=1, keepdims=True).clip(1e-12)
            file["descriptors"] = self.vectors / lengths

    @classmethod
    def load(cls, path: Path) -> "Descriptors":
        with DESCRIPTORS.open(path) as file:
            objects, labels = (file[name].asstr()[:].tolist() for name in ("objects", "labels"))
            return cls(file.attrs["space"], objects, labels, file["descriptors"][:])

    def row_of(self, name: str, path: Path) -> int:
        if name not in self.objects:
            raise UserError(f"{path} has no object '{name}'. Its first is '{self.objects[0]}'.")
        return self.objects.index(name)

    def nearest(self, vector: np.ndarray, count: int, skip: int | None) -> list[tuple[int, float]]:
        """Give rows and their L2 distances, nearest first."""
        closeness = self.vectors @ vector
        wanted = min(count + 1, len(closeness))
        least = np.partition(closeness, -wanted)[-wanted]
        close = np.flatnonzero(closeness >= least)
        rows = [row for row in close[np.argsort(-closeness[close], kind="stable")] if row != skip]
        return [(row, float(np.linalg.norm(self.vectors[row] - vector))) for row in rows[:count]]
