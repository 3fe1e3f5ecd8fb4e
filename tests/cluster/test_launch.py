"""`mvmpi launch` and `mvmpi setup`, here and over a real sshd on each test host."""

import json
import os
import signal
import sys
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.faults import sabotage, wrong_answers
from benchmarks.judge import Judge
from mvmpi import bundled
from mvmpi.cluster.hostfile import read_hostfile
from mvmpi.errors import UserError
from mvmpi.results.record import Record
from mvmpi.results.tables import Work
from tests.pictures import TINY, write_video
from tests.support import MVMPI, ROOT, all_end, descendants, run, started, the_message

LAUNCH = f"{sys.executable} -m mvmpi launch --hostfile $HOSTFILE"
SHUT_PI2 = "on pi2 \"nft 'table ip t { chain c { type filter hook input priority 0; reject; }; }'\""


def on_pi1(hosts, script, **options):
    testbed = [*MVMPI, "testbed", "--hosts", hosts, "--rate", "1gbit", "--ssh", "--"]
    return run([*testbed, "sh", "-ec", script], limit=300, **options)


def in_turn(frames, *expected):
    """Say whether answers came from each of these sets of views, twice running, in this order."""
    steady = (one["views"] for one, two in pairwise(frames) if one["views"] == two["views"])
    return all(views in steady for views in expected)


def test_hostfiles_of_both_mpis_as_people_save_them(tmp_path):
    text = "\ufeff# rig\r\n\r\npi1 slots=2 max_slots=4 # p\r\n"
    text += "  me@pi2.local:2\r\n10.0.0.3\r\npi1 slots = 1"
    (tmp_path / "hosts").write_bytes(text.encode())
    assert read_hostfile(tmp_path / "hosts") == [
        "pi1",
        "pi1",
        *["me@pi2.local"] * 2,
        "10.0.0.3",
        "pi1",
    ]


@pytest.mark.parametrize(
    "line", ["-oProxyCommand=x", "pi1;reboot", "$(id)", "pi1 pi2", "pi1 slots=999"]
)
def test_a_host_is_only_ever_a_name(tmp_path, line):
    (tmp_path / "hosts").write_text(f"pi0\n{line}\n")
    with pytest.raises(UserError, match="line 2"):
        read_hostfile(tmp_path / "hosts")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_local_run_leaves_its_record_and_no_process(tmp_path, how):
    record = tmp_path / "$(a) : 'b'.h5"
    options = "--fps", 20, "--repeat", 99, "--record", record
    with started([*MVMPI, "launch", "-n", 2, "--", *options]) as process:
        for _ in range(15):
            assert process.stdout.readline()
        inside = descendants(process.pid)
        process.send_signal(how)
        assert process.wait(20) != 0 and all_end(inside)
    assert {*Record.load(record).spans["rank"]} == ({0, 1} if how == signal.SIGINT else {0})


def test_a_local_run_takes_no_connection_from_another_host(ssh_testbed, tmp_path):
    (tmp_path / "knock.py").write_text(
        "import socket, sys\n"
        "refused = socket.socket().connect_ex(('pi1', int(sys.argv[1])))\n"
        "print(sys.argv[1], 'shut' if refused else 'open')"
    )
    script = f"""
        {sys.executable} -m mvmpi launch -n 2 -- --fps 10 --repeat 99 | {{
            read first
            for port in $(ss -Hltn | awk '{{print $4}}' | sed 's/.*://' | sort -un); do
                on pi2 {sys.executable} {tmp_path}/knock.py $port
            done
            ss -Hltnp | grep -c prterun
        }}"""
    open_ports, *others, still_listening = on_pi1(2, script).stdout.splitlines()
    assert open_ports == "22 open" and len(others) > 1 and int(still_listening)
    assert all(line.endswith("shut") for line in others)


def test_bad_input_is_said_once_and_not_tried_again(rig_model, tmp_path):
    (tmp_path / "red").mkdir()
    (tmp_path / "red/broken.jpg").write_text("not a picture")
    done = run([*MVMPI, "launch", "--", "--model", rig_model / "model", "--views", tmp_path])
    assert "cannot read the image" in the_message(done) and "Starting again" not in done.stderr


def test_every_problem_is_reported_at_once(ssh_testbed, tmp_path):
    (tmp_path / "getconf").write_text("#!/bin/sh\necho 32\n")
    (tmp_path / "getconf").chmod(0o755)
    (tmp_path / "onnxruntime.py").write_text("import os; os.kill(os.getpid(), 4)")
    (tmp_path / "hosts").write_text("127.0.0.1 localhost\n")
    script = f"""
        on pi2 ip link set wlan0 down
        on pi3 "echo PATH={tmp_path}:/usr/bin:/bin >~/.bashrc"
        on pi4 "echo export PYTHONPATH={tmp_path} >~/.bashrc"
        on pi5 mount --bind {tmp_path}/hosts /etc/hosts
        {LAUNCH} --check -- --model $HOME/model"""
    done = on_pi1(5, script)
    assert "5 of 5 hosts are not ready" in the_message(done)
    for problem in (
        "pi1: it has no /proc/fs/home/model/model.json",
        "pi2: ssh to it fails",
        "pi3: its system is 32-bit",
        "pi4: onnxruntime dies on import",
        "pi5: it does not know the address of pi1",
    ):
        assert problem in done.stderr


@pytest.mark.parametrize("scheme", ["code", "esafs", "mrvp-avg", "cascade"])
def test_ranks_that_are_stopped_cut_off_and_killed(ssh_testbed, scheme, monkeypatch):
    monkeypatch.chdir(ROOT)
    acts = [
        (3, "stop", ["pi2"]),
        (10, "resume", ["pi2"]),
        (14, "cut", ["pi3"]),
        (20, "mend", ["pi3"]),
    ]
    options = "--scheme", scheme, "--fps", 10, "--deadline", 200, "--max-loss", 0, "--repeat", 2
    frames, summary = sabotage(4, [*options, "--limit", 48], [*acts, (38, "kill", ["pi4"])])
    assert summary["restarts"] == 0 and summary["failed"] <= 2
    assert in_turn(frames, [0, 6, 9], [0, 3, 9], [0, 3, 6, 9], [0, 3, 6])
    assert wrong_answers(Judge(bundled.MODEL, bundled.OBJECTS, ranks=4), scheme, frames) == 0


def test_the_run_and_its_record_go_on_through_a_lost_host_and_a_new_p(
    ssh_testbed, tmp_path, monkeypatch
):
    monkeypatch.chdir(ROOT)
    acts = [(3, "crash", ["pi3"]), (8, "boot", ["pi3"]), (66, "cut", ["pi2"])]
    options = "--scheme", "code", "--fps", 6, "--root", 1, "--repeat", 3, "--limit", 80
    frames, summary = sabotage(3, [*options, "--record", tmp_path / "run.h5"], acts)
    record = Record.load(tmp_path / "run.h5")
    assert [frame["frame"] for frame in frames] == record.frames["frame"].tolist() == [*range(80)]
    assert in_turn(frames, [0, 4, 8], [0, 4], [0, 4, 8], [0, 8])
    assert [each is None for each in summary["cpu_s"]] == [False, True, False]
    assert summary["restarts"] == 3 and (np.diff(record.frames["due"]) > 0).all()
    assert wrong_answers(Judge(bundled.MODEL, bundled.OBJECTS, ranks=3), "code", frames) == 0
    cnn1 = record.spans[record.spans["work"] == Work.cnn1]
    assert sorted(cnn1["frame"][cnn1["rank"] == 0])[-1] == 79
    assert len(np.unique(cnn1[["frame", "rank"]])) == len(cnn1)


def test_a_host_that_is_off_at_the_start_is_taken_when_it_comes(ssh_testbed):
    script = f"""
        {SHUT_PI2}
        {LAUNCH} --min-hosts 1 -- --scheme code --json --fps 4 --repeat 9 | {{
            head -1; on pi2 nft flush ruleset
            timeout 60 grep -m1 '"views": .0, 6'
        }}"""
    assert [json.loads(line)["views"] for line in on_pi1(2, script).stdout.splitlines()] == [
        [0],
        [0, 6],
    ]


def test_a_host_that_comes_back_with_another_model_does_not_end_the_run(ssh_testbed):
    script = f"""
        cp -r {bundled.MODEL} ~/model
        on pi2 "cp -r {bundled.MODEL} ~/model && sed -i s/chair/seat/ ~/model/model.json"
        {SHUT_PI2}
        {LAUNCH} --min-hosts 1 -- --model ~/model --json --fps 4 --repeat 9 2>&1 | {{
            grep -m1 '"frame"'; on pi2 nft flush ruleset
            timeout 60 sed -n '/disagree/p; /Starting again.*without/ {{p; n; n; n; n; p; q}}'
        }}"""
    _, refusal, restart, frame = on_pi1(2, script).stdout.splitlines()
    assert "disagree on the model" in refusal and restart.endswith("without pi2.")
    assert json.loads(frame)["views"] == [0]


def test_what_killed_jobs_left_behind_stops_no_job_with_their_process_ids(ssh_testbed):
    """The test bed counts process ids from 1, so these are all that its next job can have."""
    script = f"""
        cd $TMPDIR
        for name in ompi prted; do
            seq -f $name.%g 999 | xargs mkdir -m 700
            for host in pi1 pi2; do seq -f $name.%g/pmix.$host.tool 999 | xargs touch; done
        done
        {LAUNCH} -- --json --limit 1"""
    done = on_pi1(2, script)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[0])["views"] == [0, 6]


def test_a_new_rank_ends_the_one_that_lingers_in_its_seat():
    seat = "from mvmpi.node.host import take_seat\n"
    seat += f"seat = take_seat('test-{os.getpid()}'); print(flush=True)"
    with started([sys.executable, "-c", f"{seat}; import time; time.sleep(60)"]) as old:
        old.stdout.readline()
        assert run([sys.executable, "-c", seat]).returncode == 0
        assert old.wait(5) == -signal.SIGKILL


def test_from_fresh_hosts_to_live_answers_as_the_guide_has_it(ssh_testbed, tmp_path, mvmpi):
    """Each host has a Docker bridge too, and nothing in the test bed reaches the internet."""
    python = run(["/usr/bin/python3", "-c", "import sys; print(*sys.version_info[:2], sep='.')"])
    system = f"{os.uname().machine}:{python.stdout.strip()}"
    assert mvmpi("setup", "--fetch", system, "--wheels", tmp_path / "wheels").returncode == 0
    for name, colour in ("empty", None), ("red", "red"), ("blue", "blue"):
        write_video(tmp_path / f"{name}.mp4", [colour] * 20)
        cameras = (f"[[camera]]\nhost = 'pi{n}'\nsource = '{name}.mp4'\n" for n in (1, 2))
        (tmp_path / f"{name}.toml").write_text("".join(cameras))
    mine = f"{sys.executable} -m mvmpi"
    script = f"""
        {mine} setup --hostfile $HOSTFILE --wheels wheels
        {mine} setup --hostfile $HOSTFILE --wheels wheels
        ssh pi1 "cp $HOSTFILE pis && mpirun --allow-run-as-root -np 2 --hostfile pis \
            python -m mvmpi.infer --json | tail -1"
        for host in pi1 pi2; do
            on $host "ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0"
        done
        for class in empty red blue; do
            {mine} capture $class.toml --out data --label $class --shots 8 --every 0.1 >&2
        done
        {mine} train data --out ~/model {TINY} --scheme code >&2
        ssh pi1 "mvmpi launch -- --views $PWD/blue.toml --model model --json --limit 3"
    """
    done = on_pi1(2, script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    *set_up, literal, _, _, frame, _ = done.stdout.splitlines()
    assert ["installed" in line for line in set_up] == [True, True, False, False]
    assert json.loads(literal)["summary"]["air_bytes"] > 0
    assert (json.loads(frame)["label"], json.loads(frame)["views"]) == ("blue", [0, 1])
    assert "Sending the model to rank 1 on pi2" in done.stderr
    assert not any("torch" in path.name for path in (tmp_path / "wheels").iterdir())
