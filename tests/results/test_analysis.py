import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from mvmpi.results.analysis import Analysis
from mvmpi.results.breakdown import latency_breakdown
from mvmpi.results.metrics import mean_average_precision, wilson_interval
from mvmpi.results.record import Record
from mvmpi.results.tables import FRAME, SPAN, Work
from tests.results import made_up


def test_a_record_of_known_times(tmp_path):
    analysis = Analysis(Record.load(made_up.write(tmp_path / "run.h5")))
    parts = {"CNN1": 200, "pooling overhead": 20, "communication": 80, "CNN2": 40}
    assert analysis.breakdown_ms == pytest.approx(parts)
    assert analysis.summary["accuracy"] == 0.5
    assert analysis.bytes_by_step()["summary"].tolist() == [0, 100, 60]
    stragglers = analysis.stragglers()
    assert stragglers["last"].tolist() == [0, 0, 1]
    assert stragglers["cnn1_ms"] == pytest.approx([100, 100, 150])
    assert analysis.confusion(most=9).counts.tolist() == [[2, 0], [2, 0]]
    assert analysis.confusion(most=1).left_out == 1


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(Work), *[st.integers(-3, 12)] * 2)))
def test_the_breakdown_equals_a_count_tick_by_tick(rows):
    frames = np.zeros(3, FRAME)
    frames["frame"], frames["answered"] = range(3), 10
    spans = np.array([(n, 0, work, *sorted(ends), 0) for n, work, *ends in rows], SPAN)
    parts = latency_breakdown(frames, spans)
    for frame in range(3):
        expected = dict.fromkeys(parts, 0)
        for tick in range(10):
            now = {work for n, work, *ends in rows if n == frame and min(ends) <= tick < max(ends)}
            part = "pooling overhead" if now else "communication"
            part = "CNN1" if now & {Work.read, Work.cnn1} else part
            expected["CNN2" if Work.cnn2 in now else part] += 1
        assert {part: times[frame] for part, times in parts.items()} == expected


def test_map_equals_the_definition():
    random = np.random.default_rng(0)
    truths = random.integers(6, size=300)
    descriptors = random.normal(size=(300, 6)) + 2 * np.eye(6)[truths]
    unit = descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True)
    precisions = []
    for query in range(300):
        others = sorted(
            {*range(300)} - {query}, key=lambda n: np.linalg.norm(unit[n] - unit[query])
        )
        places = [place for place, n in enumerate(others, 1) if truths[n] == truths[query]]
        precisions.append(np.mean([hit / place for hit, place in enumerate(places, 1)]))
    assert mean_average_precision(descriptors, truths) == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("right, count", [(0, 5), (2200, 2468), (7, 7)])
def test_the_interval_equals_scipys(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(np.arange(count) < right) == pytest.approx(expected, abs=1e-6)
