"""Watch one camera on a thread, keep only its newest picture, and reconnect when it drops."""

import socket
import threading
import time

from PIL import Image

from mvmpi.console import note
from mvmpi.data import live_sources
from mvmpi.data.cameras import Camera, without_secrets
from mvmpi.data.live_sources import Picture, Source

RETRY_S = 0.5


class Watcher:
    def __init__(self, camera: Camera, at_least: int) -> None:
        self._camera, self._source = camera, Source(camera, at_least, self._keep)
        self._newest: tuple[Picture, float] | None = None
        self._trouble = ""
        self._began = time.monotonic()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def newest(self) -> tuple[Image.Image, float] | None:
        """Give the newest picture and when it came, unless it is past the camera's `max_age`."""
        newest = self._newest
        if newest and time.monotonic() - newest[1] <= self._camera.max_age:
            return newest[0](), newest[1]
        if newest and not self._trouble:
            self._report(f"no new picture for {self._camera.max_age:g} s")
        return None

    def has_settled(self) -> bool:
        """Whether a first picture has come, or is not to be expected soon."""
        if not self._newest and time.monotonic() > self._began + live_sources.PATIENCE_S:
            self._report(self._trouble or "no picture yet")
        return bool(self._newest or self._trouble or self.may_be_idle)

    @property
    def may_be_idle(self) -> bool:
        return self._source.is_folder and time.monotonic() > self._began + RETRY_S

    def play(self) -> None:
        """A video file holds its first picture until now, so that all ranks play in step."""
        self._source.playing.set()

    def close(self) -> None:
        self._source.closed.set()
        self.play()
        self._thread.join(live_sources.PATIENCE_S + 1)

    def _watch(self) -> None:
        while not self._source.closed.is_set():
            try:
                self._source.run()
            except Exception as error:  # whatever it was, the camera may yet come back
                # An FFmpeg error's own text has the whole URL in it.
                self._report(without_secrets(getattr(error, "strerror", None) or str(error)))
            self._source.closed.wait(RETRY_S)

    def _keep(self, picture: Picture, came: float) -> None:
        self._newest = picture, came
        if self._trouble and time.monotonic() - came < self._camera.max_age:
            self._report("")

    def _report(self, trouble: str) -> None:
        if bool(trouble) != bool(self._trouble) and not self._source.closed.is_set():
            news = (
                f"{trouble.rstrip('.')}; going on without it, and trying again"
                if trouble
                else "back"
            )
            note(f"{socket.gethostname()}, {self._camera}: {news}.")
        self._trouble = trouble
