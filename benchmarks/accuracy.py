"""The suites that measure accuracy, on the whole test split, with int8 graphs as deployed."""

import numpy as np

from benchmarks.bench import Bench
from benchmarks.judge import Judge, paired
from benchmarks.stored import Row
from benchmarks.work import Work
from mvmpi import bundled
from mvmpi.defaults import WIRE_NAMES
from mvmpi.node.role import Choices

BOOSTS = (1.25, 1.5, 2, 3, 5)
MAX_LOSSES = (0.5, 1, 2)


def accuracy(bench: Bench, work: Work) -> list[Row]:
    """The bundled model: its schemes, wire formats, fewer views and the cascade's setting."""
    judge = Judge(bundled.MODEL, work["mn40.h5"])
    outcomes = {name: judge.outcome(Choices(name)) for name in judge.model.schemes}
    code = outcomes["code"]
    rows = [
        {"table": "schemes", "name": name, "wire": judge.model.schemes[name].wire}
        | judge.figures(outcome, outcomes["max"])
        | {"code": paired(code.right(judge.truths), outcome.right(judge.truths))}
        for name, outcome in outcomes.items()
    ]
    schemes = judge.model.schemes
    best = max(schemes, key=lambda name: (schemes[name].validation["accuracy"], name != "vote"))
    rows.append({"name": "best on validation", "scheme": best} | judge.figures(outcomes[best]))
    jpeg = Judge(bundled.MODEL, work["mn40.h5"], jpeg=True).outcome(Choices("max", wire="f32"))
    rows.append({"table": "baselines", "name": "JPEG to p"} | judge.figures(jpeg, outcomes["max"]))

    for name in "max", "esafs", "mrvp-avg":
        wired = {wire: judge.outcome(Choices(name, wire=wire)) for wire in WIRE_NAMES}
        for wire, outcome in wired.items():
            figures = judge.figures(outcome, wired["f32"])
            rows.append({"table": "wires", "name": name, "wire": wire} | figures)

    random = np.random.default_rng(0)
    subsets = {"1 view": [0], "3, evenly spaced": [0, 4, 8], "6, evenly spaced": [*range(0, 12, 2)]}
    subsets |= {f"6 neighbours from {n}": [(n + i) % 12 for i in range(6)] for n in range(12)}
    subsets |= {f"6 at random {n}": random.permutation(12)[:6].tolist() for n in range(20)}
    for name, views in subsets.items():
        outcome = judge.outcome(Choices("code"), judge.maps[:, views])
        outcome.descriptors.clear()
        rows.append(
            {"table": "subsets", "name": name, "subset": views} | judge.figures(outcome, code)
        )

    for loss in Choices.max_loss, *MAX_LOSSES:
        outcome = judge.outcome(Choices("cascade", max_loss=loss))
        rows.append({"table": "cascade", "name": f"{loss:g}"} | judge.figures(outcome, code))
    return rows


def paper(bench: Bench, work: Work) -> list[Row]:
    """The paper's own experiments, with its float32 messages and no views dropped in training."""
    return [
        {"model": name} | row
        for name in ("alexnet", "paper")
        for row in _experiments(Judge(work[name], work["mn40.h5"]))
    ]


def _experiments(judge: Judge) -> list[Row]:
    names = "max", "safs", "esafs", "mrvp-avg", "mrvp-max", "max_digest"
    outcomes = {name: judge.outcome(Choices(name, wire="f32")) for name in names}
    rows = [
        {"table": "schemes", "name": name} | judge.figures(outcome, outcomes["max"])
        for name, outcome in outcomes.items()
    ]
    for name in "safs", "esafs":
        for boost in 1, *BOOSTS:
            choices = Choices(name, boost=boost, wire="f32")
            outcome = outcomes[name] if boost == 1 else judge.outcome(choices)
            figures = judge.figures(outcome, outcomes[name])
            rows.append({"table": "boost", "name": name, "boost": boost} | figures)
    shares = np.array([shares_of_one_view(maps) for maps in judge.maps])
    names_of_shares = "of a map", "of all maps", "of a map, not zero", "of all maps, not zero"
    for name, values in zip(names_of_shares, shares.T, strict=True):
        margin = 1.96 * values.std() / len(values) ** 0.5
        rows.append({"table": "shares", "name": name, "share": values.mean(), "margin": margin})
    return rows


def shares_of_one_view(maps: np.ndarray) -> list[float]:
    """Give how much of a max-pooled map, and of all maps, comes from the view that gives most.

    First with elements that are zero in every view going to the first, as argmax has it; then
    without them.
    """
    won = maps.argmax(axis=0) == np.arange(len(maps))[:, None, None]
    shares = []
    for counts in won.sum(axis=2), (won & (maps > 0)).sum(axis=2):
        counts = counts[:, counts.any(axis=0)]
        shares.append(np.mean(counts.max(axis=0) / counts.sum(axis=0)))
        shares.append(counts.sum(axis=1).max() / counts.sum())
    return shares


def hidden(bench: Bench, work: Work) -> list[Row]:
    """Most of each view is blacked out, in training and in the test."""
    judge = Judge(work["hidden"], work["hidden.h5"])
    outcomes = {name: judge.outcome(Choices(name)) for name in judge.model.schemes}
    outcomes["one view"] = judge.outcome(Choices("vote"), judge.maps[:, :1])
    return [
        {"name": name} | judge.figures(each, outcomes["vote"]) for name, each in outcomes.items()
    ]


def larger(bench: Bench, work: Work) -> list[Row]:
    small = Judge(bundled.MODEL, work["mn40.h5"])
    judge = Judge(work["larger"], work["mn40.h5"])
    return [
        {"name": name, "backbone": f"{judge.model.backbone.name} to {judge.model.backbone.cut}"}
        | {"training": judge.model.training}
        | judge.figures(judge.outcome(Choices(name)), small.outcome(Choices(name)))
        for name in judge.model.schemes
    ]
