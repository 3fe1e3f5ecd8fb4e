import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.judge import Judge
from mvmpi import bundled
from mvmpi.node.clock import Offset
from mvmpi.node.protocols import poll_stages
from mvmpi.node.role import Choices


@pytest.fixture(scope="module")
def judge():
    return Judge(bundled.MODEL, bundled.OBJECTS, limit=6)


@given(st.integers(1, 250), st.integers(0))
def test_the_stages_ask_every_other_rank_once(size, number):
    stages = poll_stages(number % size, size)
    assert all(stages)
    assert sorted([number % size, *(rank for stage in stages for rank in stage)]) == [*range(size)]


@pytest.mark.parametrize("scheme, size", [("vote", 11), ("code", 121)])
def test_small_schemes_send_their_stated_bytes(judge, scheme, size):
    assert {*judge.outcome(Choices(scheme)).payload_bytes} == {size}


def test_ties_go_to_p_so_nothing_but_significance_travels(judge):
    alike = judge.maps[:, [0] * 5]
    assert {*judge.outcome(Choices("safs", root=3, wire="f32"), alike).payload_bytes} == {5120}
    assert {*judge.outcome(Choices("mrvp-avg", root=3, wire="f32"), alike).payload_bytes} == {4116}


def test_a_boost_saves_bytes(judge):
    sent = [
        sum(judge.outcome(Choices("safs", boost=x, wire="f32")).payload_bytes) for x in (1, 2, 9)
    ]
    assert sent[0] > sent[1] > sent[2]


@given(st.permutations(range(12)), st.integers(1, 12))
def test_code_takes_any_views_in_any_order(judge, order, count):
    shuffled, ordered = (
        judge.outcome(Choices("code"), judge.maps[:1, views]).descriptors
        for views in (order[:count], sorted(order[:count]))
    )
    np.testing.assert_allclose(shuffled, ordered, atol=0.05)


@given(st.floats(-1e4, 1e4), st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1))
def test_an_offset_is_within_its_bound_however_uneven_the_delays(true, delays):
    trips = [
        (10 * n, 10 * n + out + true, 10 * n + out + back) for n, (out, back) in enumerate(delays)
    ]
    offset = Offset.from_round_trips(trips)
    assert abs(offset.seconds - true) <= offset.error + 1e-9
    assert offset.error <= min(map(sum, delays)) + 1e-9
