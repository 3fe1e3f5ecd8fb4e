"""Where a camera's pictures come from: a stream or device, a command, a video file, a folder."""

import os
import shlex
import shutil
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from mvmpi.data.cameras import Camera
from mvmpi.data.layouts import SUFFIXES
from mvmpi.data.preprocessing import MAX_PIXELS, decode
from mvmpi.errors import UserError, needs_extra

with needs_extra("cameras"):
    import av
    import watchfiles

Picture = Callable[[], Image.Image]  # most are never used, so none is converted until then

PATIENCE_S = 5.0  # for a first picture, and for the next before connecting again
MOST_UNDECODED = 1000
PROMPTLY = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",  # sound that went on would hide a frozen picture
    "analyzeduration": "200000",
    "probesize": "32768",
    "formatprobesize": "32768",
}


class Source:
    """`run` passes `keep` each picture and the monotonic time it came, until the source ends."""

    def __init__(
        self, camera: Camera, at_least: int, keep: Callable[[Picture, float], None]
    ) -> None:
        self._camera, self._at_least, self._keep = camera, at_least, keep
        self._path = path = os.path.expanduser(camera.source)
        self.playing, self.closed = threading.Event(), threading.Event()
        self.is_folder = os.path.isdir(path)
        self.run: Callable[[], None]
        if camera.command:
            if not shutil.which(shlex.split(camera.command)[0]):
                raise UserError(f"{camera}: there is no such program. Install it on this host.")
            self.run = self._command
        elif self.is_folder or os.path.isfile(path):
            self.run = self._folder if self.is_folder else self._video
        elif "://" in path or path.startswith("/dev/"):
            self.run = partial(self._stream, path, None if "://" in path else "v4l2")
        else:
            raise UserError(f"{camera}: there is no such file or folder. Check the cameras file.")

    @contextmanager
    def _opened(self, source: str, kind: str | None = None) -> Iterator[Any]:
        options = PROMPTLY | self._camera.options
        with av.open(source, format=kind, options=options, timeout=PATIENCE_S) as container:
            if not container.streams.video:
                raise UserError("it has no video")
            stream = container.streams.video[0]
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            yield stream

    def _stream(self, source: str, kind: str | None = None) -> None:
        """Packets are timed as they come, and a decoder that lags skips to the next key frame."""

        def show(packet: Any, came: float) -> None:
            for frame in _decoded(packet):
                self._keep(partial(_upright, frame), came)

        waiting: deque[Future[None]] = deque()
        with self._opened(source, kind) as stream, ThreadPoolExecutor(1) as decoder:
            now = came = time.monotonic()
            long_s = min(self._camera.max_age, PATIENCE_S)
            for packet in stream.container.demux(stream):
                # A parser holds a picture until the next begins or the input ends. So the first
                # after a long silence may be as old as that silence.
                last, now = now, time.monotonic()
                if packet.size:  # an empty one only lets out what the decoder has held
                    came = now if now - last < long_s else last
                while waiting and waiting[0].done():
                    waiting.popleft().result()
                ending = self.closed.is_set() or len(waiting) > MOST_UNDECODED
                if packet.is_keyframe or ending:
                    waiting = deque(each for each in waiting if not each.cancel())
                if ending:
                    return
                waiting.append(decoder.submit(show, packet, came))

    def _video(self) -> None:
        """Play at the file's own speed, over and over, as a stand-in for a camera."""
        start = 0.0
        while not self.closed.is_set():
            with self._opened(self._path) as stream:
                period, first = 1 / float(stream.guessed_rate or 25), None
                packets = stream.container.demux(stream)
                for number, frame in enumerate(f for packet in packets for f in _decoded(packet)):
                    while not self.playing.is_set():
                        self._keep(partial(_upright, frame), time.monotonic())
                        self.playing.wait(0.05)
                    start = start or time.monotonic()
                    at = number * period if frame.time is None else frame.time
                    first = at if first is None else first
                    if self.closed.wait((shown := start + at - first) - time.monotonic()):
                        return
                    self._keep(partial(_upright, frame), shown)
            if first is None:
                raise UserError("it has no pictures")
            start = shown + period

    def _command(self) -> None:
        pipes: Any = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        folder = self._camera.folder if os.path.isdir(self._camera.folder) else None
        process: Any = subprocess.Popen(shlex.split(self._camera.command), cwd=folder, **pipes)
        last_words: deque[bytes] = deque([b""], maxlen=1)
        listener = threading.Thread(target=last_words.extend, args=[process.stderr], daemon=True)
        listener.start()
        # FFmpeg's timeout needs a read that returns, as it would not from a frozen command.
        os.set_blocking(process.stdout.fileno(), False)
        try:
            with suppress(av.FFmpegError):
                self._stream(f"pipe:{process.stdout.fileno()}")
        finally:
            process.kill()
            process.stdout.close()
            process.wait()
            listener.join(0.5)
        raise UserError(f"it gives no video. {last_words[0].decode(errors='replace')}".strip())

    def _folder(self) -> None:
        self._show_newest([entry.path for entry in os.scandir(self._path)], just_came=False)
        waits: Any = {"debounce": 100, "step": 10, "stop_event": self.closed, "recursive": False}
        for changes in watchfiles.watch(self._path, watch_filter=None, **waits):
            paths = {path for _, path in changes}
            if any(Path(path) == Path(self._path) for path in paths):
                return  # it was removed or replaced, and a new one needs a new watch
            self._show_newest(paths, just_came=True)

    def _show_newest(self, paths: Iterable[str], *, just_came: bool) -> None:
        named = (Path(path) for path in paths)
        images = [
            p for p in named if p.suffix.lower() in SUFFIXES and p.name[0] != "." and p.is_file()
        ]
        # One that fails may be half written. If it stays so, the view is dropped as too old.
        with suppress(OSError, UserError, ValueError):
            path = max(images, key=os.path.getmtime)
            age = 0.0 if just_came else max(0, time.time() - os.path.getmtime(path))
            self._keep(decode(path, self._at_least).copy, time.monotonic() - age)


def _decoded(packet: Any) -> list[Any]:
    try:
        return packet.decode()
    except av.InvalidDataError:  # a torn packet spoils only its own picture
        return []


def _upright(frame: Any) -> Image.Image:
    picture = Image.fromarray(frame.to_ndarray(format="rgb24"))
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture
