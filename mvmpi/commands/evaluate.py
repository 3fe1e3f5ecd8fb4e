"""Measure accuracy, retrieval and bytes for each scheme, as deployed, without MPI."""

import argparse
import json
from pathlib import Path
from typing import Any

from mvmpi.commands.options import add_deployment
from mvmpi.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a folder of images, a manifest or a views file")
    add("--scheme", action="append", metavar="NAME", help="may be repeated (default: all)")
    add("--subset", type=view_list, metavar="0,3,6", help="use only these views, one for each rank")
    add("--per-class", action="store_true", help="also print each class's accuracy")
    add_deployment(parser)


def view_list(text: str) -> list[int]:
    return sorted({int(view) for view in text.split(",")})


def run(args: argparse.Namespace) -> None:
    from mvmpi.console import note, print_table, progress_bar
    from mvmpi.data.sources import open_views
    from mvmpi.data.splits import has_test_names
    from mvmpi.data.views import UNLABELLED, UNSPLIT
    from mvmpi.evaluation import Trial, maps_of
    from mvmpi.model import Model, scheme_name
    from mvmpi.node.engines import open_engine
    from mvmpi.node.role import Choices

    model, views = Model.load(args.model), open_views([args.data], args.layout)
    model.adopt(views, any_views=args.any_views)
    note(views.describe())
    subset = args.subset or views.seen
    if subset[0] < 0 or subset[-1] >= views.count:
        raise UserError(f"--subset goes outside {views.path}'s views, 0 to {views.count - 1}.")
    objects = views.select(args.split)[: args.limit]
    truths = views.labels_among(model.classes, objects)
    if (truths == UNLABELLED).all():
        raise UserError(f"{views.path} has no labels to judge by. Use `python -m mvmpi.infer`.")
    if views.digest == model.training.get("data") and {*views.splits[objects]} & {"train", UNSPLIT}:
        note("The model learned from these objects, so the figures will flatter it.")
    elif views.unsplit and has_test_names(views, model.training):
        note(
            "These are other images than the model's, under the same names, so all are judged. "
            "If they show the objects that it learned from, the figures will flatter it."
        )
    engine = open_engine(args.engine, model, threads=1)
    trials = {
        scheme_name(name): Trial(
            model,
            engine,
            Choices(name, args.root, args.boost, args.wire, args.max_loss),
            len(subset),
        )
        for name in args.scheme or model.schemes
    }
    with progress_bar("Evaluating", total=len(objects)) as show:
        each_object = maps_of(engine.cnn1(), model.preprocessing, views, objects, subset)
        for done, maps in enumerate(each_object, start=1):
            for trial in trials.values():
                trial.classify(maps)
            show(done, f"{done:,} objects")

    figures = {name: trial.outcome.figures(truths, model.classes) for name, trial in trials.items()}
    if args.json:
        print(json.dumps(figures))
        return
    if args.per_class:
        shares = [each["classes"] for each in figures.values()]
        rows = ([name, *(f"{each[name]:.0%}" for each in shares)] for name in shares[0])
        print_table(["class", *figures], rows)
    print_figures(figures)


def print_figures(figures: dict[str, dict[str, Any]], **more: dict[str, str]) -> None:
    """Each of `more` is another column, by scheme."""
    from mvmpi.console import print_table

    columns = "scheme", "objects", "accuracy", "95% interval", "class mean", "mAP", "bytes", "views"
    print_table(
        [*columns, *more],
        (
            [
                name,
                f"{each['objects']:,}",
                f"{each['accuracy']:.2%}",
                " to ".join(f"{100 * end:.1f}" for end in each["accuracy_interval"]),
                f"{each['class_accuracy']:.2%}",
                "none" if each["map"] is None else f"{each['map']:.1%}",
                f"{each['payload_bytes']:,.0f}",
                f"{each['views']:.3g}",
                *(column[name] for column in more.values()),
            ]
            for name, each in figures.items()
        ),
    )
