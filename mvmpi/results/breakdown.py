"""Where a frame's latency went."""

import numpy as np

from mvmpi.results.tables import Work

BREAKDOWN_FRAMES = 50  # the last of a run, for its summary
PARTS = ("CNN1", "pooling overhead", "communication", "CNN2")


def latency_breakdown(frames: np.ndarray, spans: np.ndarray) -> dict[str, np.ndarray]:
    """Split each of consecutive frames' latency, in seconds, into parts that add up to it.

    An instant goes to CNN2 if any rank is running it on that frame, else to CNN1 (with reading the
    image), else to pooling overhead. What is left, when no rank computes, is communication.
    """
    latency = frames["answered"] - frames["due"]
    row = spans["frame"].astype(np.int64) - int(frames["frame"][0])
    inside = (row >= 0) & (row < len(frames))
    row, work = row[inside], spans["work"][inside]
    # Laid end to end, all frames' spans can be united in one pass.
    origin = (np.cumsum(latency) - latency)[row]
    due, length = frames["due"][row], latency[row]
    start, end = (origin + (spans[edge][inside] - due).clip(0, length) for edge in ("start", "end"))
    order = np.argsort(start, kind="stable")
    row, work, start, end = row[order], work[order], start[order], end[order]

    def covered(chosen: np.ndarray | slice) -> np.ndarray:
        reached = np.maximum.accumulate(np.concatenate([[0], end[chosen]]))[:-1]
        fresh = (end[chosen] - np.maximum(start[chosen], reached)).clip(0)
        return np.bincount(row[chosen], fresh, len(frames))

    cnn2 = covered(work == Work.cnn2)
    cnns = covered(np.isin(work, [Work.read, Work.cnn1, Work.cnn2]))
    busy = covered(slice(None))
    return dict(zip(PARTS, (cnns - cnn2, busy - cnns, latency - busy, cnn2), strict=True))
