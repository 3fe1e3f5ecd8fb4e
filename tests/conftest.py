import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from mvmpi import cli
from mvmpi.bundled.shapes import generate
from mvmpi.data.render_all import render_all
from mvmpi.data.ring import Rendering
from tests.pictures import COLOURS, TINY, picture
from tests.support import MVMPI, run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def folders_of_our_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for name in "TMPDIR", "OMPI_MCA_btl_sm_backing_directory":  # killed jobs leave files there
            patch.setenv(name, str(tmp_path_factory.mktemp("mpi")))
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
def ssh_testbed():
    done = run([*MVMPI, "testbed", "--hosts", 1, "--ssh", "--", "nft", "--version"])
    if done.returncode and any(
        cause in done.stderr for cause in ("namespaces", "Install the", "nft")
    ):
        pytest.skip(done.stderr)


@pytest.fixture(scope="session")
def rig_model(tmp_path_factory):
    """A small model of photographs that tells three colours apart, and the folder it came from."""
    folder = tmp_path_factory.mktemp("rig")
    for colour in COLOURS:
        for number in range(8):
            for view in range(3):
                path = folder / f"data/{colour}/{colour}{number}/{view}.jpg"
                path.parent.mkdir(parents=True, exist_ok=True)
                picture(colour, 3 * number + view).save(path)
    schemes = "--scheme esafs --scheme mrvp-avg --scheme cascade"
    assert cli.main(f"train {folder}/data --out {folder}/model {TINY} {schemes}".split()) == 0
    return folder


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Sixty generated objects to train on, with four small views of each."""
    path = tmp_path_factory.mktemp("shapes") / "shapes.h5"
    render_all(path, *generate(each=5, split="train", seed=1), Rendering(views=4, size=32))
    return path
