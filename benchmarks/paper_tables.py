"""The tables of docs/paper.md: each of the paper's figures beside ours."""

from benchmarks.stored import Stored, Table, accuracy, gain, number, percent

MODELS = {"alexnet": "AlexNet", "paper": "bundled CNN1"}
TABLE_I = {  # accuracy, mAP, seconds in all and in communication, KiB
    "max": (88.75, 79.1, 1.699, 0.792, 396),
    "safs": (88.50, 80.2, 0.991, 0.0858, 42.9),
    "esafs": (89.38, 82.3, 0.998, 0.0858, 42.9),
    "mrvp-avg": (86.88, 78.1, 0.937, 0.0246, 12.3),
    "mrvp-max": (87.00, 77.8, 0.937, 0.0246, 12.3),
}
TIMED = "max", "safs", "esafs", "mrvp-avg"
# The paper counts a broadcast once at most, and we count it for each of 11 receivers.
REPEATED_BYTES = {"max": 0, "safs": 2560, "esafs": 2560, "mrvp-avg": 10, "mrvp-max": 10}


def paper_accuracy(stored: Stored) -> Table:
    yield ["Network", "Scheme", "Accuracy, %", "The paper", "Against `max`", "mAP", "The paper"]
    for model, title in MODELS.items():
        for row in stored.rows("paper", model=model, table="schemes"):
            theirs = TABLE_I.get(row["name"])
            points, precision = (f"{theirs[0]:.2f}", str(theirs[1])) if theirs else ("no gain", "")
            against = "" if row["name"] == "max" else gain(row["paired"])
            figures = accuracy(row), points, against, percent(row["map"]), precision
            yield [title, f"`{row['name']}`", *figures]


def paper_bytes(stored: Stored) -> Table:
    yield [
        *("Network", "Scheme", "Payload bytes", "KiB, a broadcast once", "The paper"),
        *("Below `max`", "A broadcast once", "The paper"),
    ]
    for model, title in MODELS.items():
        most = stored.row("paper", "max", model=model, table="schemes")["payload_bytes"]
        for name, (*_, theirs) in TABLE_I.items():
            sent = stored.row("paper", name, model=model, table="schemes")["payload_bytes"]
            once = sent - REPEATED_BYTES[name]
            ratios = (f"{ratio:.1f}x" for ratio in (most / sent, most / once, 396 / theirs))
            yield [title, f"`{name}`", number(sent), number(once / 1024), number(theirs), *ratios]


def paper_latency(stored: Stored) -> Table:
    yield [
        *("Network", "Scheme", "Mean ms", "Of it, communication", "The paper's communication"),
        *("Estimate for a rig", "The paper's latency"),
    ]
    for prefix, title in ("as written", "AlexNet, eager"), ("f32", "bundled, int8"):
        for name in TIMED:
            row, theirs = stored.timed(f"{prefix}: {name}"), TABLE_I[name]
            figures = row["mean_ms"], row["communication"], 1000 * theirs[3], row["estimate_ms"]
            yield [title, f"`{name}`", *map(number, (*figures, 1000 * theirs[2]))]


def paper_boost(stored: Stored) -> Table:
    yield ["Network", "Scheme", "Below `max`", "A broadcast once", "Points against no boost"]
    for model, title in MODELS.items():
        most = stored.row("paper", "max", model=model, table="schemes")["payload_bytes"]
        for row in stored.rows("paper", model=model, table="boost", boost=2):
            counts = row["payload_bytes"], row["payload_bytes"] - REPEATED_BYTES[row["name"]]
            ratios = (f"{most / sent:.1f}x" for sent in counts)
            yield [title, f"`{row['name']}`", *ratios, gain(row["paired"])]


def paper_shares(stored: Stored) -> Table:
    yield ["One view's share, %", "The paper", *MODELS.values()]
    for name in dict.fromkeys(row["name"] for row in stored.rows("paper", table="shares")):
        rows = stored.rows("paper", table="shares", name=name)
        theirs = {"of a map": "56", "of all maps": "52"}.get(name, "")
        yield [name, theirs, *(f"{percent(r['share'])} ± {percent(r['margin'])}" for r in rows)]


ALL = {
    table.__name__: table
    for table in (paper_accuracy, paper_bytes, paper_latency, paper_boost, paper_shares)
}
