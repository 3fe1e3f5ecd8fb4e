"""Inside the test bed's namespaces: hosts on a bridge whose ports share one slow queue."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from mvmpi.cluster.mpirun import mpirun
from mvmpi.errors import UserError

# Any folder would do to mount over. This one is in the test bed's own /proc, so it hides
# nothing of the user's and leaves nothing on disk.
SCRATCH = Path("/proc/fs")
SUBNET = "10.77.0"
QUEUE_PACKETS = 100_000  # the radio delays, and does not drop


def main(hosts: int, bits_per_s: int, root: int, command: Sequence[str]) -> int:
    if os.getpid() != 1:
        raise UserError("this module changes the network it runs in. Use `mvmpi testbed`.")
    signal.signal(signal.SIGINT, lambda *_: None)  # mpirun has it too, and ends the ranks
    _run(["mount", "-t", "tmpfs", "scratch", str(SCRATCH)])
    names = {number: f"pi{number}" for number in range(1, hosts + 1)}
    holders = {number: _new_host(name) for number, name in names.items()}
    _build_medium(holders, bits_per_s)
    for number, holder in holders.items():
        _configure_host(number, holder, hosts)

    addresses = "".join(f"{SUBNET}.{number} {name}\n" for number, name in names.items())
    (SCRATCH / "hosts").write_text("127.0.0.1 localhost\n" + addresses)
    _run(["mount", "--bind", str(SCRATCH / "hosts"), "/etc/hosts"])
    (SCRATCH / "hostfile").write_text("".join(f"{name} slots=1\n" for name in names.values()))
    cases = "".join(f"{names[number]}) pid={pid};; " for number, pid in holders.items())
    agent = SCRATCH / "enter"
    agent.write_text(
        f'#!/bin/sh\ncase $1 in {cases}esac\nshift\nexec nsenter -t "$pid" -n -u sh -c "$*"\n'
    )
    agent.chmod(0o755)

    options = f"""--hostfile {SCRATCH}/hostfile -np {hosts}
        --prtemca plm_ssh_agent {agent} --prtemca plm_ssh_no_tree_spawn 1
        --mca pml ob1 --mca btl self,tcp"""
    # mpirun runs on p's host, so that the answers stay off the air.
    return subprocess.call(
        [*_enter(holders[root + 1]), *mpirun(), *options.split(), *command],
        env=os.environ | {"TMPDIR": str(SCRATCH)},
    )


def _new_host(name: str) -> int:
    """Start a process that only holds a host's namespaces open, and give its id."""
    script = f"hostname {name}; echo; exec sleep infinity"
    holder = subprocess.Popen(
        ["unshare", "--net", "--uts", "sh", "-c", script],
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert holder.stdout is not None
    holder.stdout.readline()
    return holder.pid


def _build_medium(holders: dict[int, int], bits_per_s: int) -> None:
    links = ["link add air type bridge mcast_snooping 0", "link add medium type ifb"]
    # `tbf` would let a burst through for free after a pause; `htb` without burst does not.
    queues = [
        "qdisc add dev medium root handle 1: htb default 1",
        f"class add dev medium parent 1: classid 1:1 htb rate {bits_per_s}bit "
        "burst 1 cburst 1 quantum 1514",
        f"qdisc add dev medium parent 1:1 pfifo limit {QUEUE_PACKETS}",
    ]
    for number, holder in holders.items():
        port = f"port{number}"
        links.append(f"link add {port} master air type veth peer name wlan0 netns {holder}")
        queues += [
            f"qdisc add dev {port} ingress",
            f"filter add dev {port} ingress u32 match u32 0 0 "
            "action mirred egress redirect dev medium",
        ]
    for device in "air", "medium", *(f"port{number}" for number in holders):
        links += [f"link set {device} addrgenmode none", f"link set {device} up"]
    _run(["ip", "-batch", "-"], links)
    _run(["tc", "-batch", "-"], queues)


def _configure_host(number: int, holder: int, hosts: int) -> None:
    def hardware(host: int) -> str:
        return f"02:00:00:00:00:{host:02x}"

    commands = [
        "link set lo up",
        # Packets of a real size, so that the counters see every header.
        f"link set wlan0 address {hardware(number)} addrgenmode none gso_max_size 1500",
        f"address add {SUBNET}.{number}/24 dev wlan0 noprefixroute",
        "link set wlan0 up",
        # Waiting in the shared queue is not loss, so TCP must not take it for a reason to resend.
        f"route add {SUBNET}.0/24 dev wlan0 rto_min 20s congctl reno",
        *(
            f"neighbour add {SUBNET}.{other} lladdr {hardware(other)} dev wlan0 nud permanent"
            for other in range(1, hosts + 1)
        ),
    ]
    _run([*_enter(holder), "ip", "-batch", "-"], commands)
    _run([*_enter(holder), "tee", "/proc/sys/net/ipv4/tcp_early_retrans"], ["0"])


def _enter(holder: int) -> list[str]:
    return ["nsenter", "-t", str(holder), "-n", "-u"]


def _run(command: list[str], lines: Sequence[str] = ()) -> None:
    done = subprocess.run(command, input="\n".join([*lines, ""]), capture_output=True, text=True)
    if done.returncode:
        raise UserError(
            f"the test bed's `{shlex.join(command)}` failed: {' '.join(done.stderr.split())}. "
            "The kernel needs these loaded: modprobe -a veth bridge ifb sch_htb sch_ingress "
            "cls_u32 act_mirred"
        )


if __name__ == "__main__":
    try:
        sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]))
    except UserError as error:
        sys.exit(f"mvmpi: {error}")
