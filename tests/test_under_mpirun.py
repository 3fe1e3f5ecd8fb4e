import sys

import pytest

from mvmpi.cluster.mpirun import local_ranks
from tests.support import ROOT, run


@pytest.mark.parametrize("ranks", [1, 2, 5, 12])
def test_pytest_mpi(ranks):
    pytest_mpi = [sys.executable, "-m", "pytest", "--with-mpi", "-xq", "-p", "no:cacheprovider"]
    done = run([*local_ranks(ranks), *pytest_mpi, "tests/mpi"], limit=400, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" passed") == ranks
    assert "skipped" not in done.stdout
