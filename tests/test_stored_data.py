"""Files that version 0.1.0 wrote, in each format's first version, still open whole."""

import json

import h5py
import pytest

from mvmpi.results.record import Record
from tests.support import ROOT, infer

V1 = ROOT / "tests/fixtures/v1"
ANSWERS = [json.loads(line) for line in (V1 / "answers.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_the_model_and_views_give_the_answers_that_they_gave(engine):
    frames, _ = infer(3, "--model", V1 / "model", "--views", V1 / "views.h5", "--engine", engine)
    same = [frame["label"] == then["label"] for frame, then in zip(frames, ANSWERS, strict=True)]
    assert sum(same) >= (12 if engine == "onnx" else 11)
    if engine == "onnx":
        confidences = [then["confidence"] for then in ANSWERS]
        assert [frame["confidence"] for frame in frames] == pytest.approx(confidences, abs=0.02)


def test_the_record_and_descriptors(tmp_path, mvmpi):
    with h5py.File(V1 / "run.h5") as file:
        assert file.attrs["format_version"] == 1
    record = Record.load(V1 / "run.h5")
    assert [record.classes[n] for n in record.frames["label"]] == [
        then["label"] for then in ANSWERS
    ]
    assert record.messages["bytes"].sum() == sum(then["payload_bytes"] for then in ANSWERS)
    outputs = (
        "--out",
        tmp_path / "r.html",
        "--trace",
        tmp_path / "t.json",
        "--csv",
        tmp_path / "csv",
    )
    assert mvmpi("report", V1 / "run.h5", *outputs).returncode == 0
    assert len(mvmpi("nearest", V1 / "descriptors.h5", "--json").stdout.splitlines()) == 12
