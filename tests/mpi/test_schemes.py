"""Run by every rank, under `mpirun -np K python -m pytest --with-mpi tests/mpi`."""

import numpy as np
import pytest
from mpi4py import MPI

from mvmpi import bundled
from mvmpi.data.views import evenly_spaced
from mvmpi.model import Model
from mvmpi.nets import engine
from mvmpi.node.crew import Crew
from mvmpi.node.job import Job
from mvmpi.node.role import Choices
from mvmpi.node.settings import Settings
from tests import reference
from tests.support import SCHEMES

pytestmark = pytest.mark.mpi
OBJECTS = 4
SIZE = MPI.COMM_WORLD.size


@pytest.fixture(scope="module", autouse=True)
def one_cnn1():
    """Building CNN1 for each test on each rank would take most of their time."""
    cnn1 = engine.load_cnn1(Model.load(bundled.MODEL))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "load_cnn1", lambda model: cnn1)
        yield


def distributed_logits(choices, transport, sure_enough):
    """Give p each frame's logits, from whichever rank ran CNN2 last."""
    settings = Settings(
        bundled.MODEL,
        [bundled.OBJECTS],
        choices,
        limit=OBJECTS,
        engine="torch",
        transport=transport,
    )
    crew = Crew(MPI.COMM_WORLD.Dup())
    crew.timeout = 60
    crew.introduce()
    job, mine = Job(crew, settings), {}

    def cnn2(*inputs, classify=job.role.cnn2):
        answer = classify(*inputs)
        mine[job.trace.frame] = answer.logits.tolist()
        return answer

    job.role.cnn2 = cnn2
    job.role.sure_enough = sure_enough
    results = list(job.results())
    job.finish()
    everyone = crew.collect(mine)
    crew.flush()
    logits = {int(frame): np.array(row) for each in everyone for frame, row in each.items()}
    return logits, results


def check(choices, transport, sure_enough=0.5):
    logits, results = distributed_logits(choices, transport, sure_enough)
    assert len(results) == (OBJECTS if MPI.COMM_WORLD.rank == choices.root else 0)
    for result in results:
        views = reference.maps_of(result.frame)[evenly_spaced(SIZE, 12)]
        expected = reference.logits(choices.scheme, views, choices.root, choices.boost, sure_enough)
        np.testing.assert_allclose(logits[result.frame], expected, atol=2e-4)
        assert result.label == reference.ABOUT["classes"][expected.argmax()]
        assert result.confidence == pytest.approx(reference.softmax(expected).max(), 1e-3)


@pytest.mark.parametrize("transport, root", [("collective", SIZE - 1), ("p2p", SIZE // 2)])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_logits_equal_the_reference(scheme, transport, root):
    check(Choices(scheme, root, wire="f32"), transport)


def test_boost_changes_only_the_argmax():
    check(Choices("esafs", SIZE // 3, boost=2.0, wire="f32"), "collective")


@pytest.mark.parametrize("sure_enough", [0.88, 0.91, 2])
def test_cascade_stops_where_the_reference_does(sure_enough):
    check(Choices("cascade", SIZE // 2), "collective", sure_enough)
