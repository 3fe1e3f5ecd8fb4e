import json
import sys

import numpy as np
import pytest

from benchmarks.accuracy import shares_of_one_view
from benchmarks.bench import Bench
from benchmarks.case import Case
from benchmarks.commands import _energy
from benchmarks.estimate import estimate_ms
from benchmarks.judge import paired
from benchmarks.publish import pages, with_tables
from benchmarks.rig_tables import mobilenets
from benchmarks.stored import Stored
from mvmpi import bundled
from mvmpi.errors import UserError
from mvmpi.results.analysis import Analysis
from mvmpi.results.record import Record
from tests.results import made_up
from tests.support import ROOT, run


def harness(tmp_path, *options):
    command = [sys.executable, "-m", "benchmarks", *options, "--out", tmp_path / "out.json"]
    done = run(command, limit=300, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return json.loads((tmp_path / "out.json").read_text())


def test_quick_mode(tmp_path, testbed):
    result = harness(tmp_path, "quick")
    assert result["hardware"]["cores"] and result["versions"]["onnxruntime"]
    rows = {row["name"]: row for row in result["rows"]}
    assert rows["bare loop"]["payload_bytes"] == 33 < rows["bare loop"]["air_bytes"]
    assert rows["JPEG to p"]["payload_bytes"] > 1000
    assert rows["CNN1 alone"]["frames_per_s"] > 0


def test_a_sweep_on_the_hosts_of_a_hostfile(tmp_path):
    sweep = "--scheme max --wire f32 f16 --ranks 2 3 --rounds 1 --seconds 0.1"
    rows = harness(tmp_path, *sweep.split(), "--hostfile", "hostfiles/local")["rows"]
    assert [row["payload_bytes"] for row in rows] == [16384, 8192, 32768, 16384]


def test_the_docs_show_the_stored_results():
    stored = Stored(ROOT / "benchmarks/results")
    for page in pages(ROOT):
        assert with_tables(page.read_text(), stored) == page.read_text(), page


def test_wrong_answers_give_no_row():
    bench = Bench(bundled.OBJECTS, 1, 1, 1, ranks=2)
    with pytest.raises(UserError, match="gave 2 wrong answers"):
        bench._check(Case("code"), [{"labels": ["airplane", "airplane"]}])


def test_the_estimate_by_hand(tmp_path):
    analysis = Analysis(Record.load(made_up.write(tmp_path / "run.h5")))
    # Rank 1 sends at 0.22 s and takes 0.8 s; rank 2's 0.48 s must wait for it; then CNN2.
    assert estimate_ms(analysis, bits_per_s=1000, slowdown=2) == pytest.approx(1580)
    # On a fast link only rank 2's computing and CNN2 are in series.
    assert estimate_ms(analysis, bits_per_s=1e12, slowdown=2) == pytest.approx(420)


def test_a_paired_test_sees_only_where_two_differ():
    mine, other = np.arange(1000) < 908, np.arange(1000) < 900
    result = paired(mine, other)
    assert result["points"] == pytest.approx(0.8)
    assert result["p"] == pytest.approx(2 * 0.5**8)
    assert 0 < result["low"] < 0.8 < result["high"] < 1.5


def test_shares_by_hand():
    maps = np.array([[[5, 0, 0, 0], [1, 1, 1, 0]], [[1, 2, 0, 0], [2, 2, 2, 2]]])
    assert shares_of_one_view(maps) == pytest.approx([7 / 8, 5 / 8, 3 / 4, 5 / 6])


def test_energy_is_read_where_there_are_counters_and_else_labelled_an_estimate(tmp_path):
    for zone, name in ("intel-rapl:0", "package-0"), ("intel-rapl:1", "psys"):
        (tmp_path / zone).mkdir()
        for file, text in {"name": name, "energy_uj": 7, "max_energy_range_uj": 9}.items():
            (tmp_path / zone / file).write_text(f"{text}\n")
    assert _energy(tmp_path) == {tmp_path / "intel-rapl:0": (7, 9)}
    stored = Stored(ROOT / "benchmarks/results")
    counted, stated, *_ = stored.rows("mobilenets")
    counted["joules"], stated["joules"], stated["watts"], stated["seconds"] = 1500, None, 50, 40
    _, first, second, *_ = mobilenets(stored)
    assert "1.5" in first and "2, estimated at 50 W" in second
