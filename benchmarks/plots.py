"""The plots of the docs."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator

from benchmarks.paper_tables import MODELS, TABLE_I, TIMED
from benchmarks.stored import Stored, number
from mvmpi.cluster.testbed.outside import bits_per_second
from mvmpi.results.breakdown import PARTS

STYLES = {
    "max": ("#0072b2", "o"),
    "avg": ("#56b4e9", "o"),
    "safs": ("#f0c419", "s"),
    "esafs": ("#e69f00", "s"),
    "mrvp-avg": ("#cc79a7", "^"),
    "mrvp-max": ("#882255", "^"),
    "vote": ("#999933", "v"),
    "code": ("#009e73", "D"),
    "cascade": ("#d55e00", "D"),
    "JPEG to p": ("#555555", "X"),
}
PART_COLOURS = "#0072b2", "#e69f00", "#9aa3af", "#009e73"


def draw_all(stored: Stored, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for draw in trade_off, ranks, rates, breakdown, boost:
        figure = Figure(figsize=(10, 3.9), layout="constrained")
        left, right = figure.subplots(1, 2)
        draw(stored, left, right)
        for axes in left, right:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(color="#e3e7ec")
            axes.set_axisbelow(True)
        figure.legend(*left.get_legend_handles_labels(), loc="outside right center", frameon=False)
        figure.savefig(folder / f"{draw.__name__}.png", dpi=100)


def trade_off(stored: Stored, left: Axes, right: Axes) -> None:
    right.sharey(left)
    left.set_ylabel("Accuracy, %, with its 95% interval")
    for axes, column, label in (
        (left, "air_bytes", "Air bytes for a frame"),
        (right, "mean_ms", "Mean latency on the test bed, ms"),
    ):
        for name, (colour, marker) in STYLES.items():
            row, x = stored.judged(name), stored.timed(name)[column]
            axes.plot([x, x], 100 * np.array(row["accuracy_interval"]), color=colour, alpha=0.3)
            size = 12 if name == "vote" else 6  # or `code` would hide it
            axes.plot(x, 100 * row["accuracy"], marker, color=colour, markersize=size, label=name)
        for name in TIMED:
            colour, marker = STYLES[name]
            point = stored.timed(f"as written: {name}")[column], TABLE_I[name][0]
            axes.plot(*point, marker, color=colour, markerfacecolor="none")
        hollow = "hollow: the paper as\nwritten, at the\naccuracy it reports"
        axes.plot([], [], "o", color="black", markerfacecolor="none", label=hollow)
        axes.set(xlabel=label, xscale="log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))


def ranks(stored: Stored, left: Axes, right: Axes) -> None:
    counts = sorted({row["ranks"] for row in stored.rows("ranks")})
    _latencies(stored, "ranks", counts, "Ranks, at 4 Mbit/s", left, right)


def rates(stored: Stored, left: Axes, right: Axes) -> None:
    mbits = sorted({bits_per_second(row["rate"]) / 1e6 for row in stored.rows("rates")})
    _latencies(stored, "rates", mbits, "Mbit/s, with 12 ranks", left, right)


def _latencies(stored: Stored, suite: str, xs: list[float], label: str, *both: Axes) -> None:
    about = stored.suites[suite]
    titles = (
        f"Measured, all ranks on {about['hardware']['cores']} cores",
        f"Estimated, a processor each, {about['settings']['slowdown']:g} times slower",
    )
    for axes, column, title in zip(both, ("mean_ms", "estimate_ms"), titles, strict=True):
        for name, (colour, marker) in STYLES.items():
            if rows := stored.rows(suite, name=name):
                axes.loglog(
                    xs, [row[column] for row in rows], color=colour, marker=marker, label=name
                )
        axes.set_title(title, fontsize="medium")
        axes.set(xlabel=label, ylabel="Mean latency, ms")
        axes.set_xticks(xs, [f"{x:g}" for x in xs])
        axes.minorticks_off()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))


def breakdown(stored: Stored, left: Axes, right: Axes) -> None:
    for axes, prefix, title in (
        (left, "as written", "AlexNet, as written"),
        (right, "f32", "The bundled model, int8, with float32 messages"),
    ):
        below = np.zeros(len(TIMED))
        for part, colour in zip(PARTS, PART_COLOURS, strict=True):
            heights = [stored.timed(f"{prefix}: {name}")[part] for name in TIMED]
            axes.bar(TIMED, heights, bottom=below, color=colour, label=part)
            below = below + heights
        axes.set_title(title, fontsize="medium")
        axes.set_ylabel("Mean latency on the test bed, ms")


def boost(stored: Stored, left: Axes, right: Axes) -> None:
    for (model, title), line in zip(MODELS.items(), ("-", "--"), strict=True):
        most = stored.row("paper", "max", model=model, table="schemes")["payload_bytes"]
        for name, colour in ("safs", "#0072b2"), ("esafs", "#e69f00"):
            rows = stored.rows("paper", model=model, table="boost", name=name)
            boosts, style = [row["boost"] for row in rows], f"o{line}"
            ratios = [most / row["payload_bytes"] for row in rows]
            left.plot(boosts, ratios, style, color=colour, label=f"{name}, {title}")
            right.plot(boosts, [row["paired"]["points"] for row in rows], style, color=colour)
    left.plot(2, 12.2, "k*", markersize=11, label="the paper")
    left.set(xlabel="--boost", ylabel="Times fewer bytes than max (both schemes alike)")
    right.set(xlabel="--boost", ylabel="Points of accuracy against no boost")
