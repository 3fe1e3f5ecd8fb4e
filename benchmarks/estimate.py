"""An estimate of latency on a rig, where each rank has a slow processor to itself.

Each recorded frame is played again. A rank's computing takes its measured processor time, times a
slowdown. Messages take turns on one medium, with the overhead that the run's counters showed.
"""

from collections import deque

import numpy as np

from mvmpi.results.analysis import Analysis

SEGMENT_BYTES = 1448
RECEIVE, SEND, COMPUTE = range(3)  # their order when times are equal
MOST_FRAMES = 500


def estimate_ms(analysis: Analysis, bits_per_s: float, slowdown: float) -> float:
    """Give the mean over frames."""
    record, summary = analysis.record, analysis.summary
    packets = record.messages["bytes"] // SEGMENT_BYTES + 1
    overhead = max(0, (summary["air_bytes"] or 0) - summary["payload_bytes"]) * summary["frames"]
    air_s = 8 * (record.messages["bytes"] + overhead * packets / max(1, packets.sum())) / bits_per_s
    latencies = []
    for frame in range(min(summary["frames"], MOST_FRAMES)):
        sent = record.messages["frame"] == frame
        spans = record.spans[record.spans["frame"] == frame]
        clocks = replay(spans, record.messages[sent], air_s[sent], slowdown)
        latencies.append(clocks[record.settings["root"]])
    return 1000 * float(np.mean(latencies))


def replay(
    spans: np.ndarray, messages: np.ndarray, air_s: np.ndarray, slowdown: float
) -> dict[int, float]:
    """Give the time at which each rank is done with one frame."""
    events = [(span["start"], COMPUTE, span["rank"], index) for index, span in enumerate(spans)]
    for index, message in enumerate(messages):
        events.append((message["sent"], SEND, message["sender"], index))
        events.append((message["received"], RECEIVE, message["receiver"], index))
    to_do: dict[int, deque[tuple[int, int]]] = {}
    for _, kind, rank, index in sorted(events):
        to_do.setdefault(int(rank), deque()).append((kind, index))

    clocks = dict.fromkeys(to_do, 0.0)
    arrivals: dict[int, float] = {}
    medium_free = 0.0
    while ready := [
        rank
        for rank, left in to_do.items()
        if left and (left[0][0] != RECEIVE or left[0][1] in arrivals)
    ]:
        rank = min(ready, key=clocks.__getitem__)
        kind, index = to_do[rank].popleft()
        if kind == COMPUTE:
            clocks[rank] += slowdown * float(spans["cpu_s"][index])
        elif kind == SEND:
            arrivals[index] = medium_free = max(medium_free, clocks[rank]) + air_s[index]
        else:
            clocks[rank] = max(clocks[rank], arrivals[index])
    return clocks
