"""Watch one camera on a thread, keep only its newest picture, and reconnect when it drops."""

import os
import shlex
import shutil
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from mvmpi.console import note
from mvmpi.data.cameras import Camera, without_secrets
from mvmpi.data.layouts import SUFFIXES
from mvmpi.data.preprocessing import MAX_PIXELS, decode
from mvmpi.errors import UserError, needs_extra

with needs_extra("cameras"):
    import av
    import watchfiles

# How to get a picture, since most are never used, and the monotonic time when it came.
Pictures = Iterator[tuple[Callable[[], Image.Image], float]]

PATIENCE_S = 5.0  # for a first picture, and for the next before connecting again
RETRY_S = 0.5
PROMPTLY = {"rtsp_transport": "tcp", "analyzeduration": "200000", "probesize": "32768"}


class Watcher:
    def __init__(self, camera: Camera, at_least: int) -> None:
        self._camera, self._at_least = camera, at_least
        self._source = os.path.expanduser(camera.source)
        self._pictures = self._kind()
        self._newest: tuple[Callable[[], Image.Image], float] | None = None
        self._trouble = ""
        self._began = time.monotonic()
        self._playing, self._closed = threading.Event(), threading.Event()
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
        if not self._newest and time.monotonic() > self._began + PATIENCE_S:
            self._report(self._trouble or "no picture yet")
        return bool(self._newest or self._trouble)

    @property
    def may_be_idle(self) -> bool:
        return self._pictures == self._folder

    def play(self) -> None:
        """A video file holds its first picture until now, so that all ranks play in step."""
        self._playing.set()

    def close(self) -> None:
        self._closed.set()
        self._playing.set()
        self._thread.join(PATIENCE_S + 1)

    def _kind(self) -> Callable[[], Pictures]:
        camera, source = self._camera, self._source
        if camera.command:
            if not shutil.which(shlex.split(camera.command)[0]):
                raise UserError(f"{camera}: there is no such program. Install it on this host.")
            return self._command
        if "://" in source:
            return partial(self._stream, source)
        if source.startswith("/dev/"):
            return partial(self._stream, source, "v4l2")
        if not os.path.exists(source):
            raise UserError(f"{camera}: there is no such file or folder. Check the cameras file.")
        return self._folder if os.path.isdir(source) else self._video

    def _watch(self) -> None:
        while not self._closed.is_set():
            try:
                for picture, came in self._pictures():
                    self._newest = picture, came
                    if self._closed.is_set():
                        return
                    if self._trouble and time.monotonic() - came < self._camera.max_age:
                        self._report("")
            except Exception as error:  # whatever it was, the camera may yet come back
                # An FFmpeg error's own text has the whole URL in it.
                self._report(without_secrets(getattr(error, "strerror", None) or str(error)))
            self._closed.wait(RETRY_S)

    def _report(self, trouble: str) -> None:
        if bool(trouble) != bool(self._trouble) and not self._closed.is_set():
            news = f"{trouble}; going on without it, and trying again" if trouble else "back"
            note(f"{socket.gethostname()}, {self._camera}: {news}.")
        self._trouble = trouble

    def _frames(self, source: str, kind: str | None = None) -> Iterator[Any]:
        options = PROMPTLY | self._camera.options
        with av.open(source, format=kind, options=options, timeout=PATIENCE_S) as container:
            if not container.streams.video:
                raise UserError("it has no video")
            stream = container.streams.video[0]
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            self._rate = float(stream.guessed_rate or 25)
            for packet in container.demux(stream):
                with suppress(av.InvalidDataError):  # a torn packet spoils only its own picture
                    yield from packet.decode()

    def _stream(self, source: str, kind: str | None = None) -> Pictures:
        return (
            (partial(_upright, frame), time.monotonic()) for frame in self._frames(source, kind)
        )

    def _video(self) -> Pictures:
        """Play at the file's own speed, over and over, as a stand-in for a camera."""
        start = shown = 0.0
        for _ in count():
            first = None
            for number, frame in enumerate(self._frames(self._source)):
                while not self._playing.is_set():
                    yield partial(_upright, frame), time.monotonic()
                    self._playing.wait(0.05)
                start = start or time.monotonic()
                at = number / self._rate if frame.time is None else frame.time
                first = at if first is None else first
                shown = start + at - first
                self._closed.wait(shown - time.monotonic())
                yield partial(_upright, frame), shown
            if first is None:
                raise UserError("it has no pictures")
            start = shown + 1 / self._rate

    def _command(self) -> Pictures:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process: Any = subprocess.Popen(shlex.split(self._camera.command), **pipes)  # type: ignore[call-overload]
        last_words: deque[bytes] = deque([b""], maxlen=1)
        listener = threading.Thread(target=last_words.extend, args=[process.stderr], daemon=True)
        listener.start()
        # FFmpeg's timeout needs a read that returns, as it would not from a frozen command.
        os.set_blocking(process.stdout.fileno(), False)
        with process:
            try:
                with suppress(av.FFmpegError):
                    yield from self._stream(f"pipe:{process.stdout.fileno()}")
            finally:
                process.kill()
                listener.join(RETRY_S)
        raise UserError(f"it gives no video. {last_words[0].decode(errors='replace')}".strip())

    def _folder(self) -> Pictures:
        changes = watchfiles.watch(
            self._source,
            debounce=100,
            step=10,
            stop_event=self._closed,
            recursive=False,
            rust_timeout=1000,
            yield_on_timeout=True,
        )
        paths: Any = os.scandir(self._source)
        while True:
            images = [Path(path) for path in paths if _is_image(Path(path))]
            # One that fails may be half written; if it stays so, `newest` says that none is new.
            with suppress(OSError, UserError, ValueError):
                path = max(images, key=os.path.getmtime)
                age = 0.0 if isinstance(paths, set) else time.time() - os.path.getmtime(path)
                yield decode(path, self._at_least).copy, time.monotonic() - age
            if (changed := next(changes, None)) is None:
                return
            paths = {path for _, path in changed}


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def _upright(frame: Any) -> Image.Image:
    picture = Image.fromarray(frame.to_ndarray(format="rgb24"))
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture
