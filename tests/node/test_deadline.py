"""Answers from the views that came in time, on real ranks."""

import json
import os
import signal
import sys
from contextlib import suppress

import numpy as np
import pytest

from benchmarks.faults import ONE_FOR_EACH_PROTOCOL, memory_growth, only, wrong_answers
from benchmarks.judge import Judge
from mvmpi import bundled
from mvmpi.cluster.mpirun import INFER
from mvmpi.data.views_file import ViewsFile
from mvmpi.node.role import Choices
from mvmpi.results.record import Record
from tests import reference
from tests.support import SCHEMES, descendants, infer, infer_command, run, started, the_message


@pytest.fixture(scope="module")
def judge():
    return Judge(bundled.MODEL, bundled.OBJECTS, ranks=4)


def stalling(rank, method, condition, seconds):
    return f"""
from mvmpi.node.role import Role
from mvmpi.node.job import Job
results, usual, stalled = Job.results, Role.{method}, []
def remember(self):
    global job
    job = self
    return results(self)
def slow(self, *inputs):
    if rank == {rank} and "job" in globals() and not stalled and {condition}:
        stalled.append(time.sleep({seconds}))
    return usual(self, *inputs)
Job.results, Role.{method} = remember, slow
"""


@pytest.mark.parametrize("scheme", SCHEMES[:-1])
def test_without_p_s_own_view_the_answer_is_that_of_the_others(scheme):
    judge = Judge(bundled.MODEL, bundled.OBJECTS, "torch", limit=2)
    for index, maps in enumerate(judge.maps):
        answer = judge.trial(Choices(scheme, wire="f32")).classify(only(maps, [2, 5, 9]))
        expected = reference.logits(scheme, reference.maps_of(index)[[2, 5, 9]], 0, 1.0, 0.5)
        assert (answer.label, list(answer.ranks)) == (expected.argmax(), [2, 5, 9])
        assert answer.confidence == pytest.approx(reference.softmax(expected).max(), 1e-3)


@pytest.mark.parametrize(
    "scheme, method, condition",
    [
        ("esafs", "encode", "inputs[1].ndim == 2"),  # after winning maps
        ("mrvp-avg", "cnn2", "True"),  # as the dominant view
        ("code", "cnn1", "True"),
        ("cascade", "cnn1", "True"),
    ],
)
def test_a_rank_that_stalls_spoils_no_answer_and_rejoins(
    judge, tmp_path, scheme, method, condition
):
    options = "--scheme", scheme, "--fps", 12, "--deadline", 200, "--max-loss", 0
    fault = stalling(2, method, condition, 0.9)
    frames, _ = infer(4, *options, "--record", tmp_path / "run.h5", before=fault)
    without = [frame["frame"] for frame in frames if 6 not in frame["views"]]
    later = [frame["views"] for frame in frames[without[0] :]]
    assert 5 < len(without) < 20 and [0, 3, 6, 9] in later[later.index([0, 3, 9]) :]
    assert not frames[without[0]].get("failed")
    assert wrong_answers(judge, scheme, frames) == 0
    record = Record.load(tmp_path / "run.h5")
    late = record.messages["received"] > record.frames["answered"][record.messages["frame"]] + 0.3
    assert late[record.messages["sender"] == 2].any()


def test_frames_that_p_itself_misses_are_marked_failed(tmp_path, mvmpi):
    options = "--fps", 20, "--deadline", 150, "--record", tmp_path / "run.h5"
    frames, summary = infer(2, *options, before=stalling(0, "cnn1", "True", 0.6))
    failed = [frame for frame in frames if frame.get("failed")]
    assert len(failed) == summary["failed"] > 5 and frames[-1]["views"] == [0, 6]
    assert all(frame["label"] is None and frame["views"] == [] for frame in failed)
    mvmpi("report", tmp_path / "run.h5", "--out", tmp_path / "r.html", "--csv", tmp_path / "csv")
    assert f"{len(failed)} frames got no answer" in (tmp_path / "r.html").read_text()
    assert (tmp_path / "csv/frames.csv").read_text().count(",failed,") == len(failed)


def test_a_run_ends_though_a_rank_never_comes_back():
    options = "--scheme", "code", "--fps", 20, "--deadline", 800, "--limit", 10
    frames, summary = infer(3, *options, before=stalling(1, "cnn1", "True", 600))
    assert [frame["views"] for frame in frames] == [[0, 8]] * 10
    assert summary["cpu_s"][1] is None


def test_a_drifting_clock_is_followed():
    """Left alone, this one would be later than the deadline after four seconds."""
    slow_clock = "real = time.monotonic\ntime.monotonic = lambda: real() * (1 - 0.04 * rank)"
    options = "--scheme", "code", "--fps", 6, "--deadline", 150, "--timeout", 2
    frames, _ = infer(2, *options, before=slow_clock)
    assert np.mean([frame["views"] == [0, 6] for frame in frames[-10:]]) > 0.7


def test_below_the_chosen_confidence_the_answer_is_unknown():
    frames, _ = infer(2, "--min-confidence", 0.9)
    unknown = [frame["label"] == "unknown" for frame in frames]
    assert unknown == [frame["confidence"] < 0.9 for frame in frames] and 0 < sum(unknown) < 36


def test_only_p_needs_the_model_and_the_others_keep_it(tmp_path):
    command = [*infer_command(1, "--model", bundled.MODEL, "--limit", 2), ":", "-np", 2]
    command += [*INFER, "--model", tmp_path / "not here", "--limit", 2]
    cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    first, second = run(command, env=cache), run(command, env=cache)
    assert (first.stderr.count("Sending the model"), second.stderr.count("Sending")) == (1, 0)
    next(tmp_path.rglob("cnn1.onnx")).write_text("spoilt")
    third = run(command, env=cache)
    assert "Sending" in third.stderr
    assert all(done.stdout.count("chair") == 2 for done in (first, second, third))


@pytest.mark.parametrize("scheme", ONE_FOR_EACH_PROTOCOL)
def test_after_kill_9_of_p_the_record_has_all_but_the_last_second(tmp_path, scheme):
    options = "--scheme", scheme, "--fps", 20, "--deadline", 99, "--repeat", 9
    command = infer_command(2, *options, "--record", tmp_path / "r.h5")
    with started(command) as process:
        for _ in range(30):
            assert process.stdout.readline()
        for pid in descendants(process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        printed = 30 + len(process.stdout.readlines())
        assert process.wait(20) != 0
    assert len(Record.load(tmp_path / "r.h5").frames) >= printed - 20


@pytest.mark.parametrize("scheme", ONE_FOR_EACH_PROTOCOL)
def test_a_full_disk_is_named_and_spoils_nothing(testbed, tmp_path, scheme):
    (tmp_path / "small").mkdir()
    command = infer_command(2, "--scheme", scheme, "--repeat", 9999, "--record", "small/r.h5")
    script = (
        'mount -t tmpfs -o size=1300k x small && "$@" >/dev/null; s=$?; cp small/r.h5 .; exit $s'
    )
    done = run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command], cwd=tmp_path
    )
    assert "the disk under small/r.h5 is full" in the_message(done)
    frames = Record.load(tmp_path / "r.h5").frames["frame"]
    assert len(frames) > 50 and frames.tolist() == [*range(len(frames))]


def test_memory_does_not_grow():
    assert memory_growth("esafs", frames=12_000, settled=4_000)["growth"] < 0.03


def test_the_python_api_yields_at_p_and_ends_when_its_loop_does(tmp_path):
    program = """
import json, sys, mvmpi
for scheme in "esafs", "code":
    for result in mvmpi.classify(scheme=scheme, root=1, repeat=999, record=sys.argv[1] + scheme):
        print(json.dumps([result.object, result.label, result.views]), flush=True)
        if result.frame == 4:
            break
"""
    done = run([*infer_command(3)[: -len(INFER)], sys.executable, "-c", program, tmp_path / "r"])
    assert done.returncode == 0, done.stderr
    names = ViewsFile(bundled.OBJECTS).names[:5]
    assert [*map(json.loads, done.stdout.splitlines())] == 2 * [
        [n, n[:-2], [0, 4, 8]] for n in names
    ]
    assert {*Record.load(tmp_path / "rcode").spans["rank"]} == {0, 1, 2}
