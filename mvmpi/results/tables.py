"""The rows of a run record. Times are seconds on p's clock, from the start of the run."""

import base64
from collections.abc import Sequence
from enum import IntEnum

import h5py
import numpy as np

FAILED, UNKNOWN = -1, -2  # the labels of a frame with no answer, and with none sure enough


class Step(IntEnum):
    """What a message carries."""

    summary = 0
    winners = 1
    maps = 2
    dominant = 3
    digest = 4
    answer = 5
    ask = 6


class Work(IntEnum):
    """What a rank computes."""

    read = 0
    cnn1 = 1
    summarise = 2
    encode = 3
    decode = 4
    decide = 5
    cnn2 = 6


class Shard(IntEnum):
    """How much of a rank's own timing the record has."""

    missing = 0
    partial = 1
    whole = 2


def _named(kinds: type[IntEnum]) -> np.dtype:
    return h5py.enum_dtype({kind.name: kind.value for kind in kinds}, basetype="u1")


FRAME = np.dtype(
    [
        ("frame", "<u4"),
        ("object", "<u4"),
        ("label", "<i4"),
        ("truth", "<i4"),
        ("confidence", "<f4"),
        ("views", "<u2"),
        ("payload_bytes", "<u8"),
        ("due", "<f8"),
        ("answered", "<f8"),
    ]
)
MESSAGE = np.dtype(
    [
        ("frame", "<u4"),
        ("step", _named(Step)),
        ("sender", "<u2"),
        ("receiver", "<u2"),
        ("bytes", "<u4"),
        ("sent", "<f8"),
        ("received", "<f8"),
        ("collective", "?"),
    ]
)
SPAN = np.dtype(
    [
        ("frame", "<u4"),
        ("rank", "<u2"),
        ("work", _named(Work)),
        ("start", "<f8"),
        ("end", "<f8"),
        ("cpu_s", "<f4"),  # less than end - start when other processes had the core
    ]
)
RANK = np.dtype(
    [
        ("rank", "<u2"),
        ("host", h5py.string_dtype(length=255)),
        ("view", "<u2"),
        ("threads", "<u2"),
        ("ranks_per_core", "<f4"),
        ("clock_offset", "<f8"),
        ("clock_error", "<f8"),
        ("cpu_s", "<f8"),
        ("peak_mb", "<f8"),
        ("air_bytes", "<f8"),
        ("air_packets", "<f8"),
        ("shard", _named(Shard)),
    ]
)
GROWING = {"frames": FRAME, "messages": MESSAGE, "spans": SPAN}


def label_names(classes: Sequence[str]) -> list[str]:
    """Give a list that any label indexes, the negative ones from its end."""
    return [*classes, "unknown", "failed"]


def blank_ranks(numbers: Sequence[int], hosts: Sequence[str], root: int) -> np.ndarray:
    ranks = np.zeros(len(numbers), RANK)
    ranks["rank"], ranks["host"] = numbers, [name.encode() for name in hosts]
    for name in "cpu_s", "peak_mb", "air_bytes", "air_packets":
        ranks[name] = np.nan
    ranks["shard"][root] = Shard.whole
    return ranks


def pack(rows: np.ndarray) -> str:
    return base64.b64encode(rows.tobytes()).decode()


def unpack(text: str, dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype)
