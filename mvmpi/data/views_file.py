"""The views file: every view of every object, one HDF5 chunk for each image."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.views import Catalogue, Views
from mvmpi.errors import UserError
from mvmpi.files import whole
from mvmpi.formats import VIEWS


def write_views(
    path: Path, catalogue: Catalogue, images: Iterable[np.ndarray], rendering: dict[str, Any]
) -> None:
    """Write one (views, height, width, 3) array of bytes for each object of the catalogue."""
    texts = {"classes": catalogue.classes, "names": catalogue.names, "splits": catalogue.splits}
    digest = hashlib.sha256(json.dumps([texts, catalogue.labels.tolist()]).encode())
    with whole(path) as draft, h5py.File(draft, "w") as file:
        for name, values in texts.items():
            file.create_dataset(name, data=values, dtype=h5py.string_dtype())
        file["labels"] = catalogue.labels.astype(np.int32)
        for index, views in enumerate(images):
            if index == 0:
                stored = file.create_dataset(
                    "images",
                    shape=(len(catalogue.names), *views.shape),
                    dtype=np.uint8,
                    chunks=(1, 1, *views.shape[1:]),
                    compression="lzf",
                    fletcher32=True,
                )
            stored[index] = views
            digest.update(views.tobytes())
        file.attrs.update(VIEWS.stamp, rendering=json.dumps(rendering), digest=digest.hexdigest())


class ViewsFile(Views):
    def __init__(self, path: Path) -> None:
        self.path = path
        # Each image is read once, so a chunk cache would only take memory.
        self._file = file = VIEWS.open(path, partial(h5py.File, rdcc_nbytes=0))
        try:
            self._images = file["images"]
            classes, names, splits = (
                file[name].asstr()[:].tolist() for name in ("classes", "names", "splits")
            )
            catalogue = Catalogue(classes, names, file["labels"][:], splits)
            self.rendering = json.loads(file.attrs["rendering"])
            self.digest = file.attrs["digest"]
        except (KeyError, OSError, RuntimeError, ValueError) as error:
            raise self._damaged(str(error)) from error
        super().__init__(path, catalogue, np.broadcast_to(True, self._images.shape[:2]))

    def mark(self, index: int) -> int:
        return zlib.crc32(self.image(index, 0).tobytes())

    def read(self, index: int, view: int, preprocessing: Preprocessing) -> np.ndarray:
        return preprocessing.fit(self.image(index, view))

    def image(self, index: int, view: int) -> np.ndarray:
        try:
            return self._images[index, view]
        except OSError as error:
            raise self._damaged(f"view {view} of {self.names[index]}: {error}") from error

    def _damaged(self, detail: str) -> UserError:
        return UserError(f"{self.path} is damaged ({detail}). Copy or render it again.")
