"""A picture of how training went: each stage's loss, and step one's validation accuracy."""

from pathlib import Path

from matplotlib.figure import Figure

from mvmpi.training.loop import History


def draw_curves(histories: dict[str, History], path: Path) -> None:
    tuned = histories.get("CNN1")
    figure = Figure(figsize=(11 if tuned else 6, 4), layout="constrained")
    losses = figure.add_subplot(1, 2 if tuned else 1, 1)
    for name, history in histories.items():
        points = ((100 * done, loss) for done, loss, _ in history)
        losses.plot(*zip(*points, strict=True), marker=".", markersize=3, label=name)
    losses.set(xlabel="Share of its training, %", ylabel="Training loss", ylim=(0, None))
    losses.legend(ncols=2)
    if tuned:
        checks = [(100 * done, 100 * right) for done, _, right in tuned if right >= 0]
        accuracy = figure.add_subplot(1, 2, 2)
        accuracy.plot(*zip(*checks, strict=True), marker="o")
        accuracy.set(xlabel="Share of step one, %", ylabel="Validation accuracy from one view, %")
        accuracy.set(xlim=(0, 103), ylim=(None, min(101, accuracy.get_ylim()[1])))
    figure.savefig(path, dpi=90, metadata={"Software": None})
