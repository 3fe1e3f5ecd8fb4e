"""`python -m mvmpi.infer` on real ranks, when all goes well."""

import json
import os
import pty

import numpy as np
import pytest

from benchmarks.judge import Judge
from mvmpi import bundled
from mvmpi.cluster.mpirun import INFER, installed_mpi
from mvmpi.node.role import Choices
from tests.support import ROOT, SCHEMES, frames_and_summary, infer, infer_command, run, started


def test_the_demo_names_the_bundled_objects():
    frames, summary = frames_and_summary(run([ROOT / "launch/demo", "--json"], limit=300))
    assert [frame["frame"] for frame in frames] == list(range(36))
    assert all(frame["views"] == list(range(12)) for frame in frames)
    right = [frame["object"].startswith(frame["label"] + "_") for frame in frames]
    assert summary["accuracy"] == np.mean(right) > 0.85
    assert summary["scheme"] == "esafs"
    assert max(summary["peak_mb"]) < 120
    assert sum(summary["breakdown_ms"].values()) == pytest.approx(summary["latency_ms_mean"])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_frames_in_flight_get_the_answers_of_eval(scheme, mvmpi):
    """Five times through the objects is further than any rank may run ahead."""
    frames, summary = infer(4, "--scheme", scheme, "--root", 2, "--repeat", 5)
    judge = Judge(bundled.MODEL, bundled.OBJECTS, ranks=4)
    outcome = judge.outcome(Choices(scheme, root=2))
    assert [frame["label"] for frame in frames] == 5 * [
        judge.model.classes[n] for n in outcome.labels
    ]
    assert [frame["payload_bytes"] for frame in frames] == 5 * outcome.payload_bytes
    assert [len(frame["views"]) for frame in frames] == 5 * outcome.views

    options = "--scheme", scheme, "--root", 2, "--subset", "0,3,6,9", "--json"
    figures = json.loads(mvmpi("eval", bundled.OBJECTS, *options).stdout)[scheme]
    for name in "accuracy", "payload_bytes", "views":
        assert summary[name] == pytest.approx(figures[name])


def test_a_default_run_never_imports_torch():
    frames, _ = infer(2, "--limit", 2, before="sys.modules['torch'] = None")
    assert len(frames) == 2


def test_it_needs_no_mpirun_flag_and_no_mpirun():
    plain = installed_mpi().mpirun()[:-2]  # less the flag for binding
    options = [*INFER, "--json", "--limit", 1]
    assert frames_and_summary(run([*plain, "--host", "localhost:2", *options]))[0][0]["views"] == [
        0,
        6,
    ]
    assert frames_and_summary(run(options))[0][0]["views"] == [0]


def test_people_get_answers_and_a_table_on_standard_output():
    done = run(infer_command(2, "--limit", 3, "--fps", 20))
    assert done.stdout.count("chair_1") == 1
    for heading in "Accuracy", "Payload", "CNN1", "pooling overhead", "communication", "CNN2":
        assert heading in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.skipif(not installed_mpi().is_open_mpi, reason="only Open MPI's terminal is found")
def test_a_terminal_shows_progress_through_mpirun():
    screen, terminal = pty.openpty()
    command = infer_command(2, "--limit", 6, "--fps", 8)
    with started(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        assert "chair_1" in process.communicate(timeout=60)[0]
    os.set_blocking(screen, False)
    assert b"Classifying" in os.read(screen, 1 << 16)


def test_the_nearest_stored_object_is_of_the_same_kind(tmp_path, mvmpi):
    infer(3, "--scheme", "mrvp-avg", "--descriptors", tmp_path / "d.h5")
    lines = mvmpi("nearest", tmp_path / "d.h5", "-k", 2, "--json").stdout.splitlines()
    pairs = [(row["object"], row["nearest"][0]["object"]) for row in map(json.loads, lines)]
    assert len(pairs) == 36
    assert all(query != found for query, found in pairs)
    assert np.mean([query[:-2] == found[:-2] for query, found in pairs]) > 0.85
    assert "has no object 'sofa'" in mvmpi("nearest", tmp_path / "d.h5", "--object", "sofa").stderr
