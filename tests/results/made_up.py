"""A record of known times: three ranks, in frames that are due each second."""

import numpy as np

from mvmpi.results.record import RecordWriter
from mvmpi.results.tables import FRAME, MESSAGE, RANK, SPAN, Shard, Step, Work

SETTINGS = {
    **{"run": "r", "started": "2027-01-01", "backbone": "net", "scheme": "code", "root": 0},
    **{"boost": 1.0, "wire": "f32", "engine": "onnx", "transport": "p2p", "fps": 1.0},
}
SPANS = [
    (0, Work.cnn1, 0.0, 0.1),
    (1, Work.cnn1, 0.0, 0.1),
    (1, Work.encode, 0.1, 0.11),
    (2, Work.cnn1, 0.05, 0.2),
    (2, Work.encode, 0.2, 0.22),
    (0, Work.cnn2, 0.3, 0.34),
]
MESSAGES = [(1, 100, 0.11, 0.15), (2, 60, 0.22, 0.3)]


def write(path, frames=4, classes=("cup", "saucer"), objects=("a", "b"), host="pi"):
    ranks = np.zeros(3, RANK)
    ranks["rank"], ranks["host"], ranks["shard"] = range(3), host.encode(), Shard.whole
    writer = RecordWriter(path, SETTINGS | {"frames": frames}, classes, objects, ranks)
    for n in range(frames):
        spans = [(n, r, work, n + start, n + end, end - start) for r, work, start, end in SPANS]
        sent = [(n, Step.summary, r, 0, size, n + a, n + b, False) for r, size, a, b in MESSAGES]
        answered = [(n, n % 2, 0, n % 2, 0.9, 3, 160, n, n + 0.34)]
        tables = {"frames": (answered, FRAME), "messages": (sent, MESSAGE), "spans": (spans, SPAN)}
        writer.append({name: np.array(*table) for name, table in tables.items()})
    writer.close(ranks)
    return path
