"""The tables on users' own data, on failures, and on every command's time."""

from collections.abc import Iterator

import numpy as np

from benchmarks.stored import Stored, Table, accuracy, gain, number, percent

SECOND_PAPER = {"mobilenetv1_050": "90.1", "mobilenetv1_075": "92.1", "mobilenetv1_100": "93.3"}
FAULTS = {"stop": "3 stopped", "kill": "3 killed", "cut": "3 cut off", "lossy": "5% packet loss"}
BITS_PER_S, PI_SLOWDOWN = 4e6, 53


def caltech(stored: Stored) -> Table:
    yield ["", "Test accuracy, %", "Seconds"]
    ours, plain = stored.row("caltech", "esafs"), stored.row("caltech", "plain loop")
    yield [
        "`mvmpi train`, every scheme; `esafs`, the default",
        accuracy(ours),
        number(ours["seconds"]),
    ]
    for name in "max", "mrvp-avg", "vote", "code":
        yield [f"The same model's `{name}`", accuracy(stored.row("caltech", name)), ""]
    reached = "" if plain["reached"] else ", without reaching it"
    title = f"A plain fine-tuning loop, {plain['epochs']:.2f} epochs{reached}"
    yield [title, percent(plain["accuracy"], 2), number(plain["seconds"])]


def eth80(stored: Stored) -> Table:
    yield ["", "Objects", "Right in `eval`", "On 16 ranks", "On 4 ranks", "Seconds to train"]
    for row in stored.rows("eth80"):
        shares = (row[name] for name in ("accuracy", "on_16_ranks", "on_4_ranks"))
        right = (str(round(share * row["objects"])) for share in shares)
        yield [row["name"], str(row["objects"]), *right, number(row["seconds"])]


def mobilenets(stored: Stored) -> Table:
    yield [
        *("Backbone", "Accuracy, %", "In the paper", "Images in step one", "Training, s"),
        *("CPU s", "Energy, kJ", "ms for an image"),
    ]
    for row in stored.rows("mobilenets"):
        if row["joules"] is not None:
            energy = number(row["joules"] / 1000)
        else:
            estimate = row["watts"] and number(row["watts"] * row["seconds"] / 1000)
            energy = f"{estimate}, estimated at {row['watts']:g} W" if estimate else "no counter"
        name = row["name"].partition(".")[0]
        name += f" ({row['float_layers']} layers float)" if row["float_layers"] else ""
        costs = (number(row[column]) for column in ("images", "seconds", "cpu_s"))
        paper = SECOND_PAPER.get(row["name"], "")
        yield [name, accuracy(row), paper, *costs, energy, number(row["view_ms"])]


def faults(stored: Stored) -> Table:
    yield [
        *("Scheme", "Fault", "Answered, %", "Of the views wanted, %", "Deadline, ms", "p99, ms"),
        *("Unlike `eval`", "Points against no fault"),
    ]
    for row in stored.rows("faults"):
        shares = percent(row["answered"], 0), percent(row["of_wanted_views"])
        times = number(row["deadline_ms"]), number(row["p99_ms"])
        cost = gain(row["paired"]) if "paired" in row else ""
        yield [f"`{row['name']}`", FAULTS[row["fault"]], *shares, *times, str(row["wrong"]), cost]


def restarts(stored: Stored) -> Table:
    yield [
        *("Scheme", "A host crashes, s", "It is taken back, s", "p's host goes silent, s"),
        *("Each frame once", "Memory growth, %"),
    ]
    for row in stored.rows("restarts"):
        gaps = (number(row[column]) for column in ("host_lost_s", "host_back_s", "p_lost_s"))
        growth = percent(stored.row("soak", row["name"])["growth"])
        yield [f"`{row['name']}`", *gaps, "yes" if row["each_frame_once"] else "**no**", growth]


def interfaces(stored: Stored) -> Table:
    yield ["Interface", "Input", "Seconds", "To the first answer"]
    rows = stored.rows("interfaces")
    for name in dict.fromkeys(row["name"] for row in rows):
        for row in stored.rows("interfaces", name=name):
            yield [f"`{name}`", row["input"], number(row["seconds"]), number(row["first_s"])]


def projection(stored: Stored) -> Table:
    yield [
        *("Scheme", "Cameras", "Air bytes a frame", "Frames a second that 4 Mbit/s allows"),
        *("p's ms a frame", "Frames a second that a Pi as p allows"),
    ]
    for name in "code", "esafs":
        lines = [
            np.polyfit([row["ranks"] for row in rows], [row[column] for row in rows], 1)
            for column, rows in (
                ("air_bytes", stored.rows("ranks", name=name)),
                ("root_ms", stored.rows("root_cost", name=name)),
            )
        ]
        for cameras in 12, 48, 100, 1000:
            air, root_ms = (float(np.polyval(line, cameras)) for line in lines)
            figures = air, BITS_PER_S / 8 / air, root_ms, 1000 / (PI_SLOWDOWN * root_ms)
            yield [f"`{name}`", f"{cameras:,}", *map(number, figures)]


def rig_targets(stored: Stored) -> Iterator[tuple[str, float, str, float]]:
    ours, plain = stored.row("caltech", "esafs"), stored.row("caltech", "plain loop")
    yield "Caltech-101: accuracy, %", 100 * ours["accuracy"], "at least", 95
    yield (
        "Caltech-101: time over the plain loop's",
        ours["seconds"] / plain["seconds"],
        "at most",
        0.5,
    )
    right = sum(round(row["accuracy"] * row["objects"]) for row in stored.rows("eth80"))
    yield "ETH-80: objects right of 80", right, "at least", 78
    yield "250 meshes, shaded, s", stored.row("inputs", "shaded")["seconds"], "at most", 60
    named = 100 * stored.row("inputs", "points")["accuracy"]
    yield "Those meshes (training shapes) named by the bundled model, %", named, "at least", 85
    fast, usual = (stored.row("inputs", name)["view_ms"] for name in ("JPEG", "plain JPEG"))
    yield (
        f"A 12 MP JPEG ({number(fast)} ms) over a plain decode and resize",
        fast / usual,
        "at most",
        0.5,
    )

    rows = stored.rows("faults")
    harmed = [row for row in rows if row["fault"] != "lossy"]
    yield "Faults: frames answered, %", 100 * min(row["answered"] for row in rows), "at least", 99
    views = 100 * min(row["of_wanted_views"] for row in harmed)
    yield "3 of 12 down: healthy views used, %", views, "at least", 95
    late = max(row["p99_ms"] / row["deadline_ms"] for row in harmed)
    yield "3 of 12 down: p99 over the deadline", late, "at most", 1.2
    lost = -stored.row("faults", "code", fault="lossy")["paired"]["points"]
    yield "5% packet loss: points that `code` loses", lost, "at most", 1
    gap = max(max(row["host_lost_s"], row["p_lost_s"]) for row in stored.rows("restarts"))
    yield "Seconds without answers after a host is lost", gap, "at most", 15
    growth = 100 * max(row["growth"] for row in stored.rows("soak"))
    yield "Memory growth over 200,000 frames, %", growth, "at most", 5
    yield "`mvmpi --help`, s", stored.row("interfaces", "--help")["seconds"], "at most", 0.3
    first = max(row["first_s"] for row in stored.rows("interfaces", input="12 ranks"))
    yield "First answer from 12 local ranks, s", first, "at most", 5


ALL = {
    table.__name__: table
    for table in (caltech, eth80, mobilenets, faults, restarts, interfaces, projection)
}
