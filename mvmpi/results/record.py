"""The run record: an HDF5 file that p writes as the run goes."""

import ctypes
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mvmpi.errors import UserError
from mvmpi.formats import RECORD
from mvmpi.results.tables import GROWING

FLUSH_EVERY_S = 0.5
READ_ATTEMPTS = 24
SPARE_BYTES = 1 << 20


class RecordWriter:
    """Writes in HDF5's single-writer mode, so the file opens at any moment, even after a kill."""

    def __init__(
        self,
        path: Path,
        settings: dict[str, Any],
        classes: Sequence[str],
        objects: Sequence[str],
        ranks: np.ndarray,
    ) -> None:
        self._path = path
        self._check_room(64 * len(objects))
        # Rows are only appended, so a cache of more than the last chunks would just grow.
        self._file = file = h5py.File(path, "w", libver=("v110", "v110"), rdcc_nbytes=1 << 17)
        file.attrs.update(RECORD.stamp, settings=json.dumps(settings))
        file.create_dataset("classes", data=classes, dtype=h5py.string_dtype())
        file.create_dataset("objects", data=objects, dtype=h5py.string_dtype())
        file["ranks"] = ranks
        self._tables = {
            name: file.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=(1024,))
            for name, dtype in GROWING.items()
        }
        file.swmr_mode = True

    def append(self, tables: dict[str, np.ndarray]) -> None:
        self._check_room(sum(rows.nbytes for rows in tables.values()))
        # Frames go last, so a frame that is in the file has its messages and spans there too.
        for name in sorted(tables, key="frames".__eq__):
            if len(rows := tables[name]):
                table = self._tables[name]
                table.resize((len(table) + len(rows),))
                table[-len(rows) :] = rows
                table.flush()

    def close(self, ranks: np.ndarray) -> None:
        self._file["ranks"][:] = ranks
        self._file.close()

    def _check_room(self, size: int) -> None:
        """Stop before a write can fail, since HDF5 cannot undo half of one."""
        if shutil.disk_usage(self._path.parent).free < size + SPARE_BYTES:
            raise UserError(
                f"the disk under {self._path} is full. What was recorded so far is whole. "
                "Free some space, or give --record another disk."
            )


@dataclass(frozen=True)
class Record:
    path: Path
    settings: dict[str, Any]
    classes: list[str]
    objects: list[str]
    ranks: np.ndarray
    frames: np.ndarray
    messages: np.ndarray
    spans: np.ndarray

    @classmethod
    def load(cls, path: Path) -> "Record":
        with open_record(path) as file:
            tables = {name: file[name][:] for name in GROWING}
            if not (count := len(tables["frames"])):
                raise UserError(f"{path} has no frames: its run ended before the first answer.")
            return cls(
                path,
                json.loads(file.attrs["settings"]),
                file["classes"].asstr()[:].tolist(),
                file["objects"].asstr()[:].tolist(),
                file["ranks"][:],
                # A run that was cut short has rows of frames that p never answered.
                **{name: _before(rows, count) for name, rows in tables.items()},
            )

    @property
    def hosts(self) -> list[str]:
        return [host.decode(errors="replace") for host in self.ranks["host"]]


def _before(rows: np.ndarray, frame: int) -> np.ndarray:
    answered = rows["frame"] < frame
    return rows if answered.all() else rows[answered]


@contextmanager
def open_record(path: Path) -> Iterator[h5py.File]:
    with RECORD.open(path, _open_beside_writer) as file:
        try:
            # In this mode HDF5 does not check the length, and would read lost rows as zeros.
            if path.stat().st_size < _stored_bytes(file):
                raise OSError("it is shorter than its tables")
            yield file
        except (KeyError, OSError, RuntimeError, ValueError) as error:
            raise UserError(f"{path} is cut off or damaged ({error}). Copy it again.") from error


def _open_beside_writer(path: Path) -> h5py.File:
    """HDF5 reads a damaged block again a hundred times, doubling its pause, which never ends."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    hdf5 = ctypes.PyDLL(h5py.h5p.__file__)  # h5py does not wrap this setting
    hdf5.H5Pset_metadata_read_attempts(ctypes.c_int64(access.id), READ_ATTEMPTS)
    return h5py.File(h5py.h5f.open(bytes(path), h5py.h5f.ACC_SWMR_READ, access))


def _stored_bytes(file: h5py.File) -> int:
    ends = [0]
    for name in GROWING:
        file[name].id.chunk_iter(lambda chunk: ends.append(chunk.byte_offset + chunk.size))
    return max(ends)
