"""Cameras of every kind that can be had without hardware."""

import io
import shutil
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from mvmpi.data import live_sources
from mvmpi.data.cameras import Camera, read_cameras, without_secrets
from mvmpi.data.watcher import Watcher
from mvmpi.errors import UserError
from tests.pictures import COLOURS, picture, stream_server, write_video
from tests.support import MVMPI, frames_and_summary, infer_command, run, the_message

# As rpicam-vid --codec mjpeg does; after 30 pictures it freezes.
MJPEG = """
import sys, time
from PIL import Image
for _ in range(30):
    Image.new("RGB", (640, 480), "blue").save(sys.stdout.buffer, "JPEG")
    sys.stdout.flush()
    time.sleep(0.03)
time.sleep(600)
"""


def sees(watcher, colour, within=10):
    """Wait until the newest picture is of this colour, or with None until there is none."""
    end = time.monotonic() + within
    while time.monotonic() < end:
        newest = watcher.newest()
        if (newest and COLOURS[np.array(newest[0]).mean(axis=(0, 1)).argmax()]) == colour:
            return True
        time.sleep(0.01)
    return False


def test_a_stream_gives_its_newest_picture_is_dropped_when_frozen_and_reconnects(capfd):
    with (
        stream_server("red") as server,
        closing(Watcher(Camera(0, source=server.url, max_age=0.5), 32)) as watcher,
    ):
        assert sees(watcher, "red")
        server.colour = "lime"
        assert sees(watcher, "lime", within=1)
        server.state = "frozen"
        assert sees(watcher, None)
        server.state = "dropping"
        time.sleep(0.3)
        server.colour, server.state = "blue", "live"
        assert sees(watcher, "blue") and server.connections > 1
    notes = capfd.readouterr().err
    assert "no new picture" in notes and "back" in notes and "hunter2" not in notes


def test_a_frozen_command_is_started_again(tmp_path, monkeypatch):
    monkeypatch.setattr("mvmpi.data.live_sources.PATIENCE_S", 1.0)
    (tmp_path / "camera.py").write_text(MJPEG)
    camera = Camera(0, command=f"{sys.executable} '{tmp_path}/camera.py'", max_age=0.3)
    with closing(Watcher(camera, 32)) as watcher:
        assert sees(watcher, "blue") and sees(watcher, None) and sees(watcher, "blue")


@pytest.mark.parametrize("silence", ["600", "0.8"])
def test_the_last_packet_of_a_frozen_stream_is_no_new_picture(tmp_path, monkeypatch, silence):
    """FFmpeg lets it go on a timeout, or when the stream ends."""
    monkeypatch.setattr("mvmpi.data.live_sources.PATIENCE_S", 1.0)
    (tmp_path / "camera.py").write_text(MJPEG.replace("600", silence))
    once = f"mkdir ran || exec sleep 600; exec {sys.executable} camera.py"
    camera = Camera(0, command=f"sh -c '{once}'", max_age=0.3, folder=str(tmp_path))
    with closing(Watcher(camera, 32)) as watcher:
        assert sees(watcher, "blue") and sees(watcher, None)
        assert not sees(watcher, "blue", within=1.5)


def test_a_folder_gives_the_last_whole_image_to_arrive(tmp_path):
    picture("red").save(tmp_path / "9.jpg")
    with closing(Watcher(Camera(0, source=str(tmp_path), max_age=5), 32)) as watcher:
        assert sees(watcher, "red")
        Image.effect_noise((99, 99), 50).convert("RGB").save(whole := io.BytesIO(), "JPEG")
        (tmp_path / "half.jpg").write_bytes(whole.getvalue()[: whole.tell() // 2])
        before = np.array(watcher.newest()[0])
        time.sleep(0.4)
        assert np.array_equal(watcher.newest()[0], before)
        picture("lime").save(tmp_path / "1.jpg")
        assert sees(watcher, "lime")
        shutil.rmtree(tmp_path)
        tmp_path.mkdir()
        picture("blue").save(tmp_path / "1.jpg")
        assert sees(watcher, "blue")


def test_a_decoder_that_cannot_keep_up_builds_no_backlog(monkeypatch):
    monkeypatch.setattr(live_sources, "_decoded", lambda packet: time.sleep(0.2) or packet.decode())
    with (
        stream_server("red") as server,
        closing(Watcher(Camera(0, source=server.url), 32)) as watcher,
    ):
        assert sees(watcher, "red")
        time.sleep(1.5)
        server.colour = "lime"
        assert sees(watcher, "lime", within=1.5)


@pytest.mark.parametrize("scheme", ["esafs", "cascade"])
def test_a_rig_answers_without_the_camera_that_is_down(rig_model, tmp_path, scheme):
    write_video(tmp_path / "clip.mp4", ["red"] * 12 + ["blue"] * 30)
    with stream_server("red") as server:
        server.state = "dropping"
        sources = server.url, "clip.mp4", "clip.mp4"
        (tmp_path / "rig.toml").write_text(
            "".join(f"[[camera]]\nsource = '{s}'\n" for s in sources)
        )
        options = (
            "--model",
            rig_model / "model",
            "--views",
            tmp_path / "rig.toml",
            "--scheme",
            scheme,
        )
        done = run(
            infer_command(3, *options, "--limit", 11, "--json", "--record", tmp_path / "r.h5")
        )
    frames, summary = frames_and_summary(done)
    labels = [frame["label"] for frame in frames]
    assert labels[:5] == ["red"] * 5 and labels[-3:] == ["blue"] * 3
    assert all(frame["views"] == [1, 2] for frame in frames)
    assert np.median([frame["skew_ms"] for frame in frames]) <= 110
    assert summary["frames_per_s"] == pytest.approx(5, rel=0.3)
    assert "view 0 (http://127.0.0.1" in done.stderr
    assert b"hunter2" not in (done.stdout + done.stderr).encode() + (tmp_path / "r.h5").read_bytes()


def test_skew_is_how_far_apart_the_pictures_came(rig_model, tmp_path):
    write_video(tmp_path / "quick.mp4", ["red"] * 60, rate=30)
    write_video(tmp_path / "slow.mp4", ["red"] * 2, rate=1)
    (tmp_path / "rig.toml").write_text("camera = [{source = 'quick.mp4'}, {source = 'slow.mp4'}]")
    options = (
        "--model",
        rig_model / "model",
        "--views",
        tmp_path / "rig.toml",
        "--limit",
        5,
        "--json",
    )
    frames, _ = frames_and_summary(run([*MVMPI, "launch", "--", *options]))
    errors = [abs(frame["skew_ms"] - 200 * frame["frame"]) for frame in frames[1:]]
    assert np.median(errors) < 120
    refused = run(infer_command(2, "--views", tmp_path / "rig.toml"))
    assert "learned from renders" in the_message(refused)


def test_capture_asks_for_the_empty_scene_and_adds_to_what_is_there(tmp_path):
    write_video(tmp_path / "clip.mp4", ["red"] * 9)
    (tmp_path / "rig.toml").write_text("camera = [{source = 'clip.mp4'}, {source = 'clip.mp4'}]")
    (tmp_path / "typed").write_text("\n../up\ncup\ncup\n\n")
    options = "--out", "data", "--shots", 2, "--every", 0, "--sheet", "aim.png"
    with (tmp_path / "typed").open() as typed:
        done = run([*MVMPI, "capture", "rig.toml", *options], stdin=typed, cwd=tmp_path)
    assert done.returncode == 0 and "cannot be a class's folder" in done.stderr
    objects = [f"cup/cup_000{n}" for n in (1, 2, 3, 4)] + [f"empty/empty_000{n}" for n in (1, 2)]
    expected = [tmp_path / f"data/{name}/0{view}.jpg" for name in objects for view in (0, 1)]
    assert sorted(tmp_path.rglob("*.jpg")) == expected and (tmp_path / "aim.png").exists()


@pytest.mark.parametrize(
    "url, shown",
    [
        ("me:p@ss@cam:554/a", "cam:554"),
        ("cam:554/user=me&password=p", "cam:554"),
        ("me:p/w@cam/a", "..."),
        ("cam/v.cgi?user=me@x.org&pwd=secret", "..."),
    ],
)
def test_a_url_is_cut_down_to_its_host(url, shown):
    assert without_secrets(f"cannot open rtsp://{url}") == f"cannot open rtsp://{shown}"


@pytest.mark.parametrize(
    "text, cause",
    [
        ("[[camera]]\nsource = /dev/video0", "line 2"),
        ("[[camera]]\nsorce = 'a'", "camera 1: there is no setting 'sorce'"),
        ("[[camera]]\nhost = 'pi1'", "either a source or a command"),
        ("max_age = 99\n[[camera]]\nsource = 'a'", "above the cameras: view must be"),
        ("[[camera]]\ncommand = 'a\xa0-b'", "camera 1: command has a no-break space"),
        ("source = 1", r"needs a \[\[camera\]\] table"),
        ("camera = [{source = 'a', view = 1}, {source = 'b'}]", "two cameras one view"),
    ],
)
def test_a_bad_cameras_file_is_refused(tmp_path, text, cause):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_cameras(tmp_path / "rig.toml")
