"""Pictures, videos and a stream server that stand in for cameras."""

import io
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
from PIL import Image, ImageDraw

COLOURS = "red", "lime", "blue"
TINY = "--backbone test_resnet --from-scratch --size 32 --epochs 30 --hidden 16 --reduced 8"


def picture(colour, seed=0):
    """A disc on a grey ground; with no colour, the ground alone."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(110, 140, (48, 64, 1), np.uint8).repeat(3, axis=2))
    if colour:
        ImageDraw.Draw(image).circle(random.integers(20, 30, 2).tolist(), 18, colour)
    return image


def write_video(path, colours, rate=10):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mpeg4", rate, width=64, height=48, bit_rate=400_000)
        for seed, colour in enumerate(colours):
            file.mux(stream.encode(av.VideoFrame.from_image(picture(colour, seed))))
        file.mux(stream.encode())
    return path


class _Mjpeg(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.connections += 1
        self.send_response(200 if self.headers["Authorization"] else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
        self.end_headers()
        with suppress(OSError):
            while self.headers["Authorization"] and server.state != "dropping":
                if server.state == "live":
                    picture(server.colour).save(jpeg := io.BytesIO(), "JPEG")
                    head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg.getvalue() + b"\r\n")
                time.sleep(0.04)

    def log_message(self, *_):
        pass


@contextmanager
def stream_server(colour, address="127.0.0.1"):
    """Its `state` may be set to live, frozen or dropping."""
    with ThreadingHTTPServer((address, 0), _Mjpeg) as server:
        server.colour, server.state, server.connections = colour, "live", 0
        server.url = f"http://admin:hunter2@{address}:{server.server_port}/video?token=hunter2"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.state = "dropping"
            server.shutdown()
