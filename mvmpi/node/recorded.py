"""Setting up a run on recorded views: which rank takes which view, of which objects."""

import hashlib
import json
from typing import Any

from mvmpi.console import note
from mvmpi.data.image_files import ImageFiles, Shot, Subject, view_numbers
from mvmpi.data.patterns import find_matches, is_pattern
from mvmpi.data.sources import open_views
from mvmpi.data.splits import use_test_split
from mvmpi.data.views import Views
from mvmpi.errors import UserError
from mvmpi.model import Model
from mvmpi.node.crew import Crew
from mvmpi.node.feed import ENDLESS, Feed, RecordedFeed
from mvmpi.node.settings import Settings


def open_recorded(crew: Crew, settings: Settings, model: Model) -> Feed:
    pooled = None
    if is_pattern(str(settings.views[0])):
        views, pooled = _open_pattern(crew, settings)
    else:
        views = crew.together(lambda: open_views(settings.views, settings.layout))
        crew.agree({"views file": views.digest[:12]})
    seats = settings.stint.of if settings.stint else crew.size

    def feed_of() -> Feed:
        model.check_fit_for(views, any_views=settings.any_views)
        if not pooled:  # hosts that each hold other files could not all tell the test objects
            use_test_split(views, model.training)
        view_of_seat = (pooled and pooled["own"]) or views.for_ranks(seats)
        view_of_rank = [view_of_seat[seat] for seat in crew.seats]
        view, objects = view_of_rank[crew.rank], views.select(settings.split)[: settings.limit]
        feed = RecordedFeed(views, view, objects, model.preprocessing)
        feed.frames = min(len(objects) * settings.repeat, settings.limit or ENDLESS)
        feed.view_of_rank, feed.gaps = view_of_rank, not views.present[objects, view].all()
        feed.names = [views.names[index] for index in objects]
        feed.truths = views.labels_among(model.classes, objects)
        return feed

    feed = crew.together(feed_of)
    crew.agree({"objects to classify": _short_hash(feed.names)}, "Give every host the same files.")
    feed.gaps, feed.pooled = any(crew.share(feed.gaps)), pooled
    if crew.leads and isinstance(views, ImageFiles) and not is_pattern(str(views.path)):
        note(views.describe())
        if seats < len(views.seen):
            note(f"Each rank takes one view, so {seats} of the {len(views.seen)} are used.")
    return feed


def _open_pattern(crew: Crew, settings: Settings) -> tuple[Views, dict[str, Any]]:
    pattern, stint = settings.views[0], settings.stint

    def find() -> list[Shot]:
        if shots := find_matches(str(pattern)):
            return shots
        raise UserError(f"no file matches {pattern}. Check the pattern, and copy the images here.")

    shots = crew.together(find)
    pooled = (stint and stint.pooled) or _pool(crew, shots)
    subjects, names = {Subject(*each) for each in pooled["subjects"]}, pooled["views"]
    shots = [shot for shot in shots if shot.subject in subjects and shot.view in names]
    if crew.leads:
        note(f"Found {len(subjects):,} objects and {len(names)} views that match {pattern}.")
    return crew.together(lambda: ImageFiles(pattern, shots, "", subjects, names)), pooled


def _pool(crew: Crew, shots: list[Shot]) -> dict[str, Any]:
    """Learn what all hosts hold. Where each rank has one view's files, that view is its own."""
    subjects: list[Any] = sorted({shot.subject for shot in shots})
    mine = [_short_hash(subjects), sorted({shot.view for shot in shots})]
    digests, held = zip(*crew.share(mine), strict=True)
    if len({*digests}) > 1:  # only then need the names cross the radio
        everyone = sorted({tuple(each) for theirs in crew.collect(subjects) for each in theirs})
        subjects = crew.tell(everyone)
    number_of, own = view_numbers({name for theirs in held for name in theirs}), None
    if len(number_of) == crew.size == sum(map(len, held)) == max(crew.seats) + 1:
        own = [number_of[name] for _, (name,) in sorted(zip(crew.seats, held, strict=True))]
    return {"subjects": subjects, "views": sorted(number_of), "own": own}


def _short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
