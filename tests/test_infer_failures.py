"""Each fault ends the whole job soon, with one message."""

import os
import shutil
import signal
import socket

import pytest

from mvmpi import bundled
from mvmpi.bundled.shapes import generate
from mvmpi.cluster.mpirun import INFER, installed_mpi
from mvmpi.data.render_all import render_all
from mvmpi.data.ring import Rendering
from mvmpi.results.record import Record
from mvmpi.results.tables import Shard
from tests.support import all_end, descendants, infer_command, run, started, the_message

HOST = socket.gethostname()


def last_rank_with(*options):
    return run([*infer_command(2), ":", "-np", 1, *INFER, *options], limit=60)


def in_cnn1(rank, action):
    """Python that makes one rank do something in its tenth run of CNN1."""
    return f"""
from mvmpi.node.role import Role
import itertools
calls, cnn1 = itertools.count(), Role.cnn1
def faulty(self, image):
    if rank == {rank} and next(calls) == 10:
        {action}
    return cnn1(self, image)
Role.cnn1 = faulty
"""


def test_a_file_missing_on_one_rank(tmp_path):
    message = the_message(last_rank_with("--views", tmp_path / "gone.h5"))
    assert f"rank 2 on {HOST}: {tmp_path}/gone.h5 does not exist" in message


def test_a_corrupt_graph_on_one_rank(tmp_path):
    model = shutil.copytree(bundled.MODEL, tmp_path / "model")
    os.truncate(model / "cnn1.onnx", 1000)
    message = the_message(last_rank_with("--model", model))
    assert f"rank 2 on {HOST}: {model}/cnn1.onnx does not match its hash" in message


def test_ranks_that_disagree_on_the_data(tmp_path):
    render_all(tmp_path / "other.h5", *generate(each=1, split="test", seed=5), Rendering())
    message = the_message(last_rank_with("--views", tmp_path / "other.h5"))
    assert f"disagree on the views file: rank 2 on {HOST}" in message


def test_ranks_that_disagree_on_the_model(tmp_path):
    about = shutil.copytree(bundled.MODEL, tmp_path / "model") / "model.json"
    about.write_text(about.read_text().replace('"airplane"', '"aeroplane"'))
    message = the_message(last_rank_with("--model", about.parent))
    assert f"disagree on the model: rank 2 on {HOST}" in message


@pytest.mark.parametrize(
    "ranks, options, cause",
    [
        (13, [], "there are 13 ranks, but"),
        (3, ["--scheme", "best"], "has no scheme 'best'. Choose one of max, avg"),
        (3, ["--root", 3], "the ranks are 0 to 2"),
        (3, ["--fps", "nan"], "--fps: must be at least"),
        (2, ["--scheme", "vote", "--descriptors", "d.h5"], "vote has no descriptor"),
    ],
)
def test_options_that_cannot_work(ranks, options, cause, tmp_path):
    message = the_message(run(infer_command(ranks, *options), limit=60, cwd=tmp_path))
    assert cause in message
    assert f"rank 0 on {HOST}" in message


@pytest.mark.parametrize("rank", [0, 2])
def test_an_exception_on_one_rank(rank, tmp_path):
    fault = in_cnn1(rank, "raise ValueError('lens cap')")
    command = infer_command(3, "--fps", 20, "--record", tmp_path / "run.h5", before=fault)
    done = run(command, limit=60)
    assert f"rank {rank} on {HOST}: ValueError: lens cap" in the_message(done)
    # The fault is in frame 7, and may overtake the answers just before it.
    assert 0 < len(Record.load(tmp_path / "run.h5").frames) == len(done.stdout.splitlines()) <= 7


@pytest.mark.parametrize("rank, scheme", [(0, "esafs"), (2, "esafs"), (1, "code")])
def test_a_rank_that_stops_answering(rank, scheme):
    fault = in_cnn1(rank, "time.sleep(600)")
    command = infer_command(3, "--scheme", scheme, "--timeout", 1, before=fault)
    assert f"rank {rank} on {HOST}: no answer for 1 s" in the_message(run(command, limit=60))


def test_frames_further_apart_than_the_timeout_are_no_fault():
    command = infer_command(3, "--scheme", "cascade", "--timeout", 1, "--fps", 0.2, "--limit", 2)
    assert run(command).returncode == 0


def test_a_slow_start_is_given_the_whole_timeout():
    cold_disk = """
class Slow:
    def find_spec(self, name, *_):
        time.sleep(13 * (rank == 1 and name == "onnxruntime"))
sys.meta_path.insert(0, Slow())
"""
    assert run(infer_command(2, "--limit", 1, before=cold_disk)).returncode == 0


@pytest.mark.skipif(not installed_mpi().is_open_mpi, reason="it poses as MPICH")
def test_the_mpirun_of_another_mpi():
    """This is all that MPICH's mpirun leaves for a process of Open MPI to find."""
    done = run(INFER, env=os.environ | {"PMI_RANK": "0", "PMI_SIZE": "12"})
    assert "MPICH's mpirun started 12 processes, but mpi4py uses Open MPI" in the_message(done)


def test_no_output_replaces_a_file_unasked(tmp_path):
    (tmp_path / "run.h5").write_text("a day's work")
    assert "--force" in the_message(run(infer_command(2, "--record", tmp_path / "run.h5")))
    assert (tmp_path / "run.h5").read_text() == "a day's work"


def test_ctrl_c_leaves_a_record_and_no_process(tmp_path, mvmpi):
    path = tmp_path / "run.h5"
    with started(infer_command(3, "--fps", 20, "--repeat", 99, "--record", path)) as process:
        for _ in range(25):
            assert process.stdout.readline()
        assert "still being written" in the_message(mvmpi("merge", path))
        ranks = descendants(process.pid)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
        assert process.returncode != 0
        assert len(ranks) >= 3 and all_end(ranks)
    record = Record.load(path)
    assert len(record.frames) >= 25
    assert record.ranks["shard"].tolist() == [Shard.whole, Shard.missing, Shard.missing]

    assert "Merged 2 shards" in mvmpi("merge", path).stderr
    assert {*Record.load(path).spans["rank"]} == {0, 1, 2}
