"""What p yields for each frame, and the summary of any number of them."""

from array import array
from collections import Counter
from dataclasses import dataclass
from typing import Any

from mvmpi.results.metrics import run_summary

MOST_LATENCIES = 100_000


@dataclass
class Result:
    frame: int
    object: str | None  # none for cameras
    label: str | None  # none if the frame failed
    confidence: float
    views: list[int]
    latency_ms: float
    payload_bytes: int
    truth: str | None
    time: float  # when it was due, in seconds since 1970
    skew_ms: int | None  # for cameras: from the earliest picture used to the latest
    descriptor: list[float] | None
    answered_s: float

    @property
    def failed(self) -> bool:
        return self.label is None


class Tally:
    """Its memory is bounded: percentiles of a long run come from an even sample of its frames."""

    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()
        self._latencies, self._stride = array("f"), 1
        self._total_ms = self._ended_s = 0.0
        self.frames = 0

    def add(self, result: Result) -> None:
        if self.frames % self._stride == 0:
            self._latencies.append(result.latency_ms / 1000)
        if len(self._latencies) > MOST_LATENCIES:
            del self._latencies[1::2]
            self._stride *= 2
        self.frames += 1
        self._total_ms += result.latency_ms
        self._ended_s = max(self._ended_s, result.answered_s)
        labelled = result.truth is not None
        self._sums.update(
            bytes=result.payload_bytes,
            views=len(result.views),
            failed=int(result.failed),
            labelled=int(labelled),
            right=int(labelled and result.truth == result.label),
            skew_ms=result.skew_ms or 0,
        )

    def summary(self, fps: float | None, *, live: bool) -> dict[str, Any]:
        sums, frames = self._sums, self.frames
        counts = sums["bytes"], sums["right"], sums["labelled"]
        return run_summary(frames, self._latencies, *counts, self._ended_s, fps) | {
            "latency_ms_mean": self._total_ms / frames,
            "views": sums["views"] / frames,
            "failed": sums["failed"],
            **({"skew_ms_mean": sums["skew_ms"] / frames} if live else {}),
        }
