"""A run on cameras: which rank has which, its newest picture, and the skew between them."""

import struct
import time
from dataclasses import asdict, replace

import numpy as np

from mvmpi.console import note
from mvmpi.data.cameras import NO_PICTURES, Camera, is_this_host, read_cameras
from mvmpi.data.preprocessing import Preprocessing
from mvmpi.data.watcher import Watcher
from mvmpi.errors import UserError
from mvmpi.model import Model
from mvmpi.node.clock import Clock
from mvmpi.node.crew import Crew
from mvmpi.node.feed import ENDLESS, Feed
from mvmpi.node.operations import Gather, Send
from mvmpi.node.protocols import Exchange, Read
from mvmpi.node.protocols import Protocol as FrameProtocol
from mvmpi.node.role import Role
from mvmpi.node.settings import Settings
from mvmpi.results.tables import Step

STAMP, WRAP = struct.Struct("<H"), 1 << 16  # when a picture came, in ms on p's clock


class LiveFeed(Feed):
    def __init__(self, camera: Camera, fit: Preprocessing) -> None:
        self.watcher, self._fit = Watcher(camera, fit.size), fit
        self._taken_ms = 0

    def start(self, clock: Clock, first: int) -> None:
        self._clock = clock
        self.watcher.play()

    def take(self, frame: int) -> np.ndarray | None:
        if not (newest := self.watcher.newest()):
            return None
        self._taken_ms = round(1000 * (self._clock.now() - (time.monotonic() - newest[1])))
        return self._fit.fit(newest[0])

    def close(self) -> None:
        self.watcher.close()

    def with_skew(self, protocol: FrameProtocol) -> FrameProtocol:
        """Have each summary end in its picture's time, unknown to the protocol."""

        def stamped(role: Role, read: Read) -> Exchange:
            exchange, taken = protocol(role, read), {}
            try:
                operation = next(exchange)
                taken[role.rank] = self._taken_ms
                while True:
                    stamp = STAMP.pack(self._taken_ms % WRAP)
                    summary = operation.step == Step.summary
                    if summary and isinstance(operation, Gather) and operation.payload:
                        operation.payload += stamp
                    elif summary and isinstance(operation, Send) and operation.payloads[role.root]:
                        operation.payloads[role.root] += stamp
                    messages = yield operation
                    for rank, message in messages.items() if summary else ():
                        if message:
                            (taken[rank],) = STAMP.unpack(message[-STAMP.size :])
                            messages[rank] = message[: -STAMP.size]
                    operation = exchange.send(messages)
            except StopIteration as stop:
                answer = stop.value
            if not role.is_root or len(answer.ranks) < 2:
                return answer
            first = taken[answer.ranks[0]]
            apart = [(taken[rank] - first + WRAP // 2) % WRAP for rank in answer.ranks]
            return replace(answer, skew_ms=max(apart) - min(apart))

        return stamped


def open_live(crew: Crew, settings: Settings, model: Model) -> LiveFeed:
    """Only p reads the cameras file, and it tells each rank of that rank's camera alone."""
    stint = settings.stint

    def listed() -> list[Camera]:
        if not settings.any_views:
            model.check_fit_for_cameras()
        if settings.split or settings.repeat > 1 or settings.choices.descriptors:
            raise UserError(
                "--split, --repeat and --descriptors are for recorded views. Drop them."
            )
        if not crew.leads:
            return []
        return (
            [Camera(**each) for each in stint.cameras] if stint else read_cameras(settings.views[0])
        )

    cameras = crew.together(listed)
    if stint:
        own = [cameras[seat] for seat in crew.seats] if crew.leads else []
    else:
        hosts = crew.tell([camera.host for camera in cameras])
        fits = crew.collect([not host or is_this_host(host) for host in hosts])
        own = crew.together(lambda: _deal(crew, cameras, fits))
    camera = Camera(**crew.deal([asdict(each) for each in own]))
    feed = crew.together(lambda: LiveFeed(camera, model.preprocessing))
    feed.frames = settings.limit or ENDLESS
    feed.view_of_rank = crew.tell([each.view for each in own])
    return feed


def check_pictures(crew: Crew, feed: LiveFeed) -> None:
    """One camera that is down must not stop the rest, but with none there is nothing to do."""
    crew.wait(feed.watcher.has_settled, "its camera")
    seeing = crew.collect(feed.watcher.may_be_idle or feed.watcher.newest() is not None)

    def check() -> None:
        if seeing and not any(seeing):
            raise UserError(NO_PICTURES)

    crew.together(check)


def _deal(crew: Crew, cameras: list[Camera], fits: list[list[bool]]) -> list[Camera]:
    free, own = dict(enumerate(cameras)), []
    for rank, fitting in enumerate(fits):
        choices = sorted(
            (index for index in free if fitting[index]), key=lambda i: not free[i].host
        )
        if not choices:
            raise UserError(
                f"no camera is left for {crew.name(rank)}. Start one rank for each camera, "
                "on its host, as `mvmpi launch` does."
            )
        own.append(free.pop(choices[0]))
    if free:
        note(f"Each rank takes one camera, so {len(own)} of the {len(cameras)} are used.")
    return own
