"""Setting up a run on recorded views: which rank takes which view, of which objects."""

import hashlib
import json

from mvmpi.console import note
from mvmpi.data.image_files import ImageFiles, Subject, view_numbers
from mvmpi.data.patterns import find_matches, is_pattern
from mvmpi.data.sources import open_views
from mvmpi.data.views import Views, evenly_spaced
from mvmpi.errors import UserError
from mvmpi.model import Model
from mvmpi.node.crew import Crew
from mvmpi.node.feed import ENDLESS, Feed, RecordedFeed
from mvmpi.node.settings import Settings


def open_recorded(crew: Crew, settings: Settings, model: Model) -> Feed:
    held = None
    if is_pattern(str(settings.views[0])):
        views, held = _pool_matches(crew, settings)
    else:
        views = crew.together(lambda: open_views(settings.views, settings.layout))
        crew.agree({"views file": views.digest[:12]})
    seats = settings.stint.of if settings.stint else crew.size

    def feed_of() -> Feed:
        model.adopt(views, any_views=settings.any_views)
        if seats > views.count:
            raise UserError(
                f"there are {seats} ranks, but {views.path} has {views.count} views of each "
                f"object. Start at most {views.count} ranks, or give more views."
            )
        spaced = evenly_spaced(seats, views.count)
        view_of_rank = held or [spaced[seat] for seat in crew.seats]
        view, objects = view_of_rank[crew.rank], views.select(settings.split)[: settings.limit]
        feed = RecordedFeed(views, view, objects, model.preprocessing)
        feed.frames = min(len(objects) * settings.repeat, settings.limit or ENDLESS)
        feed.view_of_rank, feed.gaps = view_of_rank, not views.present[objects, view].all()
        feed.names = [views.names[index] for index in objects]
        feed.truths = views.labels_among(model.classes, objects)
        return feed

    feed = crew.together(feed_of)
    feed.gaps = any(crew.share(feed.gaps))
    if crew.leads and isinstance(views, ImageFiles) and not is_pattern(str(views.path)):
        note(views.describe())
    return feed


def _pool_matches(crew: Crew, settings: Settings) -> tuple[Views, list[int] | None]:
    """Learn what all hosts hold. Where each rank has one view's files, that view is its own."""
    pattern = settings.views[0]

    def find() -> list:
        if shots := find_matches(str(pattern)):
            return shots
        raise UserError(f"no file matches {pattern}. Check the pattern, and copy the images here.")

    shots = crew.together(find)
    subjects = sorted({shot.subject for shot in shots})
    digest = hashlib.sha256(json.dumps(subjects).encode()).hexdigest()[:16]
    digests, held = zip(*crew.share([digest, sorted({shot.view for shot in shots})]), strict=True)
    if len({*digests}) > 1:  # only then need the names cross the radio
        everyone = sorted({tuple(each) for theirs in crew.collect(subjects) for each in theirs})
        subjects = [Subject(*each) for each in crew.tell(everyone)]
    names = {name for theirs in held for name in theirs}
    views = crew.together(lambda: ImageFiles(pattern, shots, "", subjects, names))
    if crew.leads:
        note(f"Found {len(subjects):,} objects and {len(names)} views that match {pattern}.")
    one_each = len(names) == crew.size == sum(map(len, held))
    return views, [view_numbers(names)[name] for (name,) in held] if one_each else None
