import shutil
import signal
import sys
from pathlib import Path

import pytest

from benchmarks.bench import Bench
from benchmarks.case import Case
from benchmarks.tables import unexplained
from mvmpi import bundled
from mvmpi.results.record import Record
from tests.support import (
    MVMPI,
    SCHEMES,
    all_end,
    descendants,
    frames_and_summary,
    run,
    started,
    the_message,
)

TESTBED = [*MVMPI, "testbed"]


def own_network():
    devices = [line.split(":")[0] for line in Path("/proc/net/dev").read_text().splitlines()]
    return devices, Path("/proc/net/route").read_text(), Path("/etc/hosts").read_text()


def test_a_command_runs_on_each_host_with_its_words_as_given(testbed):
    script = 'echo "$(hostname) $0"; test "$(hostname)" != pi9'
    done = run([*TESTBED, "--hosts", 3, "--run", "--", "sh", "-c", script, "$HOME; a b"])
    assert sorted(done.stdout.splitlines()) == [f"pi{n} $HOME; a b" for n in (1, 2, 3)]
    assert run([*TESTBED, "--hosts", 2, "--run", "--", "false"]).returncode != 0


def test_air_bytes_are_payload_and_headers_so_nothing_crosses_twice(testbed):
    cases = [Case(name, name, wire="f32") for name in SCHEMES]
    bench = Bench(bundled.OBJECTS, rounds=1, seconds=0.3, slowdown=1, ranks=6, rate="20mbit")
    for row in bench.compare(cases):
        assert abs(unexplained(row)) < 30 + 0.01 * row["payload_bytes"]


def test_the_answers_stay_off_the_air_whichever_rank_is_p(testbed, tmp_path):
    options = "--scheme", "code", "--fps", 30, "--root", 2, "--record", tmp_path / "r.h5", "--json"
    _, summary = frames_and_summary(run([*TESTBED, "--hosts", 3, "--", *options]))
    assert 2 * (11 + 88) < summary["air_bytes"] < 400
    assert Record.load(tmp_path / "r.h5").hosts == ["pi1", "pi2", "pi3"]


def test_an_unpaced_run_does_not_choke_a_slow_link(testbed):
    options = "--wire", "f32", "--limit", 36, "--timeout", 3, "--json"
    done = run([*TESTBED, "--hosts", 3, "--rate", "300kbit", "--", *options])
    assert frames_and_summary(done)[1]["frames"] == 36


def test_the_medium_is_shared_and_no_faster_than_its_rate(testbed):
    options = "--scheme", "max", "--wire", "f32", "--fps", 2, "--limit", 2, "--json"
    _, summary = frames_and_summary(
        run([*TESTBED, "--hosts", 4, "--rate", "2mbit", "--", *options])
    )
    assert summary["payload_bytes"] == 3 * 256 * 16 * 4
    assert summary["latency_ms_p50"] > 8 * summary["payload_bytes"] / 2e3


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind(testbed, how):
    before = own_network()
    with started([*TESTBED, "--hosts", 3, "--", "--fps", 10, "--repeat", 99]) as process:
        assert process.stdout.readline()
        assert own_network() == before
        inside = descendants(process.pid)
        process.send_signal(how)
        assert process.wait(30) != 0
        assert len(inside) > 6 and all_end(inside)


def test_a_missing_program_is_named(mvmpi, monkeypatch):
    monkeypatch.setattr(
        shutil, "which", lambda name, path: None if name == "tc" else sys.executable
    )
    assert "needs `tc`. Install the package iproute2" in the_message(mvmpi("testbed"))


def test_a_rate_in_bytes_is_not_taken_for_bits(mvmpi):
    assert "Write it like 4mbit" in the_message(mvmpi("testbed", "--rate", "4mbps"))
