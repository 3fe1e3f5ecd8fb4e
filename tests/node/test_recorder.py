"""What the record of a real run holds."""

import numpy as np
import pytest

from mvmpi.results.analysis import Analysis
from mvmpi.results.record import Record
from mvmpi.results.shards import shard_folder
from mvmpi.results.tables import Step, Work
from tests.support import infer

SLOW_RANK_2 = """
from mvmpi.node.role import Role
cnn1 = Role.cnn1
Role.cnn1 = lambda self, image: (time.sleep(0.08 * (rank == 2)), cnn1(self, image))[1]
"""
OWN_CLOCKS = """
monotonic = time.monotonic
time.monotonic = lambda: monotonic() + [0, 1234.5, -17.25, 2][rank]
"""


def recorded(path, *options, before=None):
    frames, _ = infer(4, "--record", path / "run.h5", *options, before=before)
    return frames, Record.load(path / "run.h5")


@pytest.mark.parametrize("transport", ["collective", "p2p"])
def test_a_delayed_rank_is_found(tmp_path, transport):
    options = "--wire", "f32", "--fps", 6, "--limit", 5, "--transport", transport
    frames, record = recorded(tmp_path, *options, before=SLOW_RANK_2)
    assert Analysis(record).stragglers()["last"].argmax() == 2
    messages = record.messages
    assert np.isfinite(messages["sent"] + messages["received"]).all()
    assert np.bincount(messages["frame"], messages["bytes"]).tolist() == [
        frame["payload_bytes"] for frame in frames
    ]
    summaries = messages[messages["step"] == Step.summary]
    assert len(summaries) == 5 * 3
    assert (summaries["collective"] == (transport == "collective")).all()
    due, slow = record.frames["due"][summaries["frame"]], summaries["sender"] == 2
    assert (summaries["sent"] - due)[slow].min() > 0.08
    # A collective ends with its slowest rank; a direct message has a time of its own.
    others_wait = np.median((summaries["received"] - due)[~slow]) > 0.08
    assert others_wait == (transport == "collective")
    assert not list(shard_folder().glob(f"{record.settings['run']}*"))


def test_different_clocks_become_one(tmp_path):
    options = "--fps", 20, "--limit", 8, "--transport", "p2p", "--root", 3
    _, record = recorded(tmp_path, *options, before=OWN_CLOCKS)
    errors = record.ranks["clock_error"]
    true_offsets = np.array([0, 1234.5, -17.25, 2]) - 2
    assert (np.abs(record.ranks["clock_offset"] - true_offsets) <= errors + 1e-6).all()
    assert np.median(errors) < 0.02
    flights = record.messages["received"] - record.messages["sent"]
    assert -errors.max() <= flights.min() and flights.max() < 1
    starts = record.spans[record.spans["work"] == Work.cnn1]
    assert (starts["start"] >= starts["frame"] / 20).all()


def test_a_rank_that_is_not_asked_neither_computes_nor_sends(tmp_path):
    demanding = "from mvmpi.node.role import Role\nRole.sure_enough = 0.9"
    frames, record = recorded(tmp_path, "--scheme", "cascade", before=demanding)
    assert len({len(frame["views"]) for frame in frames}) > 1
    for frame in frames:
        asked = {view // 3 for view in frame["views"]}
        assert {*record.spans["rank"][record.spans["frame"] == frame["frame"]]} == asked
        assert {0, *record.messages["sender"][record.messages["frame"] == frame["frame"]]} == asked


def test_no_rank_runs_far_ahead_of_a_slow_p(tmp_path):
    slow_p = SLOW_RANK_2.replace("0.08", "0.005")
    _, record = recorded(tmp_path, "--scheme", "code", "--root", 2, "--repeat", 6, before=slow_p)
    spans = record.spans[record.spans["work"] == Work.cnn1]
    lead = spans["frame"] - record.frames["answered"].searchsorted(spans["start"])
    assert 1 < lead.max() <= 64
