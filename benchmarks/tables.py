"""The tables of docs/results.md and docs/benchmarks.md."""

import numpy as np

from benchmarks.stored import Row, Stored, Table, accuracy, gain, number, percent
from mvmpi.cluster.testbed.outside import bits_per_second

PACKET_HEADER = 66  # Ethernet, IP and TCP
MPI_HEADER = 22
LADDER = {
    "The paper as written: `mrvp-avg`": "as written: mrvp-avg",
    "Engine: int8 ONNX Runtime": "int8 AlexNet, f32: mrvp-avg",
    "Backbone: the bundled one, at 64 pixels for 224": "f32: mrvp-avg",
    "Wire format: 4 bits, no broadcast, a collective gather": "mrvp-avg",
    "Scheme: `code`": "code",
    "Scheme: `cascade`": "cascade",
}


def machines(stored: Stored) -> Table:
    yield ["Suites", "Processor", "Versions"]
    suites: dict[tuple[str, str], list[str]] = {}
    for name, suite in stored.suites.items():
        cpu = "{processor}, cores used: {cores}, ".format(**suite["hardware"])
        cpu += " ".join(suite["hardware"]["instructions"])
        versions = ", ".join(" ".join(pair) for pair in suite["versions"].items())
        suites.setdefault((cpu, versions), []).append(f"`{name}`")
    for machine, names in suites.items():
        yield [", ".join(names), *machine]


def scheme_accuracy(stored: Stored) -> Table:
    yield ["Scheme", "Accuracy, %", "Against `max`", "Class mean", "mAP", "Payload bytes", "Views"]
    for row in stored.rows("accuracy", table="schemes"):
        shares = percent(row["class_accuracy"]), percent(row["map"])
        sent = number(row["payload_bytes"]), number(row["views"])
        against = "" if row["name"] == "max" else gain(row["paired"])
        yield [f"`{row['name']}`", accuracy(row), against, *shares, *sent]
    row = stored.judged("JPEG to p")
    shares = percent(row["class_accuracy"]), percent(row["map"])
    sent = number(stored.timed("JPEG to p")["payload_bytes"]), number(row["views"])
    yield ["JPEG to p", accuracy(row), gain(row["paired"]), *shares, *sent]


def scheme_speed(stored: Stored) -> Table:
    yield [
        *("Case", "Median ms", "Mean ms", "p99 ms", "Air bytes", "Packets"),
        *("Computing, ms of all ranks", "Estimate for a rig, ms"),
    ]
    columns = "median_ms mean_ms p99_ms air_bytes air_packets compute_ms estimate_ms"
    for row in stored.rows("headline"):
        if "f32: " not in row["name"]:
            yield [row["name"], *(number(row.get(column)) for column in columns.split())]


def ladder(stored: Stored) -> Table:
    yield ["Step", "Mean ms", "Gain", "So far", "Payload bytes", "Air bytes"]
    first = before = stored.timed("as written: mrvp-avg")["mean_ms"]
    for title, name in LADDER.items():
        row = stored.timed(name)
        gains = (f"{earlier / row['mean_ms']:.1f}x" for earlier in (before, first))
        sent = number(row["payload_bytes"]), number(row["air_bytes"])
        yield [title, number(before := row["mean_ms"]), *gains, *sent]


def wires(stored: Stored) -> Table:
    rows = stored.rows("accuracy", table="wires")
    names = list(dict.fromkeys(row["name"] for row in rows))
    yield ["`--wire`", *(f"`{name}`: bytes, points" for name in names)]
    for wire in dict.fromkeys(row["wire"] for row in rows):
        cells = []
        for name in names:
            row = stored.row("accuracy", name, table="wires", wire=wire)
            cell = f"{number(row['payload_bytes'])}, {row['paired']['points']:+.2f}"
            cells.append(f"**{cell}**" if stored.judged(name)["wire"] == wire else cell)
        yield [f"`{wire}`", *cells]


def subsets(stored: Stored) -> Table:
    yield ["Views", "Sets tried", "Mean accuracy, %", "The worst set against all 12"]
    kinds: dict[str, list[Row]] = {}
    for row in stored.rows("accuracy", table="subsets"):
        kinds.setdefault(row["name"].rstrip("0123456789").strip().removesuffix(" from"), []).append(
            row
        )
    for kind, rows in kinds.items():
        worst = min(rows, key=lambda row: row["accuracy"])
        mean = percent(float(np.mean([row["accuracy"] for row in rows])), 2)
        yield [kind, str(len(rows)), mean, gain(worst["paired"])]


def cascade(stored: Stored) -> Table:
    yield ["`--max-loss`", "Accuracy, %", "Against `code`", "Views", "Payload bytes"]
    for row in stored.rows("accuracy", table="cascade"):
        sent = number(row["views"]), number(row["payload_bytes"])
        yield [row["name"], percent(row["accuracy"], 2), gain(row["paired"]), *sent]


def hidden(stored: Stored) -> Table:
    yield ["Scheme", "Accuracy, %", "Against `vote`", "Payload bytes", "Views"]
    for row in stored.rows("hidden"):
        against = "" if row["name"] == "vote" else gain(row["paired"])
        sent = number(row["payload_bytes"]), number(row["views"])
        yield [row["name"], accuracy(row), against, *sent]


def larger(stored: Stored) -> Table:
    yield ["Backbone", "Scheme", "Accuracy, %", "mAP", "Against the bundled model"]
    for row in stored.rows("larger"):
        figures = accuracy(row), percent(row["map"]), gain(row["paired"])
        yield [row["backbone"], f"`{row['name']}`", *figures]


def _choices(stored: Stored, suite: str, column: str, heading: str) -> Table:
    names = list(dict.fromkeys(row["name"] for row in stored.rows(suite)))
    yield [heading, *names]
    for value in dict.fromkeys(row[column] for row in stored.rows(suite)):
        estimates = [row["estimate_ms"] for row in stored.rows(suite, **{column: value})]
        cells = [f"**{number(ms)}**" if ms == min(estimates) else number(ms) for ms in estimates]
        yield [str(value), *cells]


def by_ranks(stored: Stored) -> Table:
    return _choices(stored, "ranks", "ranks", "Ranks, at 4 Mbit/s")


def by_rate(stored: Stored) -> Table:
    return _choices(stored, "rates", "rate", "Rate, with 12 ranks")


def medium_ratio(row: Row) -> float:
    return row["median_ms"] / (8000 * row["air_bytes"] / bits_per_second(row["rate"]))


def medium(stored: Stored) -> Table:
    yield ["Payload bytes", "Pause, s", "Air bytes", "Measured ms", "Of air bytes over the rate"]
    for row in stored.rows("medium"):
        columns = "payload_bytes", "pause_s", "air_bytes", "median_ms"
        yield [*(number(row[column]) for column in columns), f"{medium_ratio(row):.2f}"]


def unexplained(row: Row) -> float:
    headers = PACKET_HEADER * row["air_packets"] + MPI_HEADER * row["messages"]
    return row["air_bytes"] - row["payload_bytes"] - headers


def air(stored: Stored) -> Table:
    yield ["Case", "Air bytes", "Payload bytes", "Packets", "Messages", "Bytes not explained"]
    for row in stored.rows("headline", method="infer"):
        if ":" not in row["name"] or row["engine"] == "torch":
            columns = "air_bytes", "payload_bytes", "air_packets", "messages"
            yield [row["name"], *(number(row[c]) for c in columns), str(round(unexplained(row)))]


ALL = {
    table.__name__: table
    for table in (
        *(machines, scheme_accuracy, scheme_speed, ladder, wires, subsets, cascade),
        *(hidden, larger, by_ranks, by_rate, medium, air),
    )
}
