"""Accuracy, retrieval, and how sure one can be of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Z95 = 1.959964
QUERY_BLOCK = 64


def class_accuracies(labels: np.ndarray, truths: np.ndarray) -> dict[int, float]:
    return {int(c): float((labels[truths == c] == c).mean()) for c in np.unique(truths)}


def mean_average_precision(descriptors: np.ndarray, truths: np.ndarray) -> float | None:
    """Each object queries all others by L2 distance. One alone in its class is no query."""
    unit = descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True).clip(1e-12)
    lengths = (unit**2).sum(axis=1)
    precisions = []
    for start in range(0, len(unit), QUERY_BLOCK):
        queries = np.arange(start, min(start + QUERY_BLOCK, len(unit)))
        distances = lengths - 2 * unit[queries] @ unit.T
        distances[np.arange(len(queries)), queries] = np.inf
        for keys, truth in zip(_sort_keys(distances), truths[queries], strict=True):
            hits = np.sort(keys[truths == truth])[:-1]  # the last is the query itself
            if len(hits):
                places = np.sort(keys[keys <= hits[-1]]).searchsorted(hits)
                precisions.append(np.mean(np.arange(1, len(hits) + 1) / (places + 1)))
    return float(np.mean(precisions)) if precisions else None


def _sort_keys(rows: np.ndarray) -> np.ndarray:
    """Join each value and its place in one integer, which sorts far quicker than a stable sort."""
    bits = rows.astype(np.float32).view(np.int32)
    return (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(rows.shape[1])


def wilson_interval(right: np.ndarray) -> tuple[float, float]:
    """Give the 95% interval of an accuracy."""
    count, share = len(right), float(np.mean(right))
    centre = share + Z95**2 / (2 * count)
    spread = Z95 * (share * (1 - share) / count + Z95**2 / (4 * count**2)) ** 0.5
    return (centre - spread) / (1 + Z95**2 / count), (centre + spread) / (1 + Z95**2 / count)


def run_summary(
    frames: int,
    latencies_s: ArrayLike,
    payload_bytes: int,
    right: int,
    labelled: int,
    ended_s: float,
    fps: float | None,
) -> dict[str, Any]:
    latencies = 1000 * np.asarray(latencies_s, np.float64)
    # A paced run lasts to the end of its last frame's period, however soon the answer came.
    elapsed_s = max(ended_s, frames / (fps or np.inf))
    return {
        "frames": frames,
        "accuracy": right / labelled if labelled else None,
        "payload_bytes": payload_bytes / frames,
        "latency_ms_mean": float(latencies.mean()),
        "latency_ms_p50": float(np.percentile(latencies, 50)),
        "latency_ms_p99": float(np.percentile(latencies, 99)),
        "frames_per_s": frames / elapsed_s,
    }


def air_traffic(ranks: np.ndarray, frames: int) -> dict[str, float | None]:
    """Give what all hosts' interfaces sent for a frame. On one host, nothing is on the air."""
    _, one_each = np.unique(ranks["host"], return_index=True)
    totals = {name: float(ranks[name][one_each].sum()) for name in ("air_bytes", "air_packets")}
    return {
        name: total / frames if len(one_each) > 1 and np.isfinite(total) else None
        for name, total in totals.items()
    }
