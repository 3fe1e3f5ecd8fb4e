"""Inside the test bed's namespaces: hosts on a bridge whose ports share one slow queue."""

import shlex
import subprocess
from collections.abc import Sequence

from mvmpi.errors import UserError

SUBNET = "10.77.0"
QUEUE_PACKETS = 100_000  # the radio delays, and does not drop


def new_host(name: str) -> int:
    """Start a process that only holds a host's namespaces open, and give its id."""
    script = f"hostname {name}; echo; exec sleep infinity"
    holder = subprocess.Popen(
        ["unshare", "--net", "--uts", "--mount", "sh", "-c", script],
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert holder.stdout is not None
    holder.stdout.readline()
    return holder.pid


def build_medium(holders: dict[int, int], bits_per_s: int) -> None:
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
    must(["ip", "-batch", "-"], links)
    must(["tc", "-batch", "-"], queues)


def configure_host(number: int, holder: int, hosts: int, *, lossless: bool) -> None:
    def hardware(host: int) -> str:
        return f"02:00:00:00:00:{host:02x}"

    # Waiting in the shared queue is not loss, so TCP must not take it for a reason to resend.
    patience = "rto_min 20s" if lossless else ""
    commands = [
        "link set lo up",
        # Packets of a real size, so that the counters see every header.
        f"link set wlan0 address {hardware(number)} addrgenmode none gso_max_size 1500",
        f"address add {SUBNET}.{number}/24 dev wlan0 noprefixroute",
        "link set wlan0 up",
        f"route add {SUBNET}.0/24 dev wlan0 congctl reno {patience}",
        *(
            f"neighbour add {SUBNET}.{other} lladdr {hardware(other)} dev wlan0 nud permanent"
            for other in range(1, hosts + 1)
        ),
    ]
    must([*enter(holder), "ip", "-batch", "-"], commands)
    if lossless:
        must([*enter(holder), "tee", "/proc/sys/net/ipv4/tcp_early_retrans"], ["0"])


def enter(holder: int) -> list[str]:
    return ["nsenter", "-t", str(holder), "-n", "-u"]


def must(command: list[str], lines: Sequence[str] = ()) -> None:
    done = subprocess.run(command, input="\n".join([*lines, ""]), capture_output=True, text=True)
    if done.returncode:
        raise UserError(
            f"the test bed's `{shlex.join(command)}` failed: {' '.join(done.stderr.split())}. "
            "The kernel needs these loaded: modprobe -a veth bridge ifb sch_htb sch_ingress "
            "cls_u32 act_mirred"
        )
