import signal
import subprocess

import pytest
from hypothesis import settings

from mvmpi import cli
from mvmpi.bundled.shapes import generate
from mvmpi.data.ring import Rendering
from mvmpi.data.render_all import render_all
from tests.support import MVMPI, run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shards_of_our_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def mvmpi(capsys):
    """The command, in this process, so that torch is imported once."""

    def command(*words):
        handler = signal.getsignal(signal.SIGTERM)
        status = cli.main([str(word) for word in words])
        signal.signal(signal.SIGTERM, handler)
        return subprocess.CompletedProcess(words, status, *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def testbed():
    """Skip where the system cannot have one; any other fault is for the test to find."""
    done = run([*MVMPI, "testbed", "--hosts", 1, "--run", "--", "true"])
    if "make namespaces" in done.stderr or "Install the package" in done.stderr:
        pytest.skip(done.stderr)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Sixty generated objects to train on, with four small views of each."""
    path = tmp_path_factory.mktemp("shapes") / "shapes.h5"
    render_all(path, *generate(each=5, split="train", seed=1), Rendering(views=4, size=32))
    return path
