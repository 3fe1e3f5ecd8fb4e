"""Check every host before a launch, and say all that is wrong at once."""

import argparse
import json
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_interface
from typing import Any

from mvmpi import bundled
from mvmpi.cluster import remote
from mvmpi.cluster.probe import fingerprint
from mvmpi.cluster.rig import Rig
from mvmpi.data.patterns import is_pattern

LIMIT_S = 90
SET_UP = "Run `mvmpi setup` for this rig."


@dataclass
class Checked:
    problems: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


def check_hosts(
    rig: Rig,
    args: argparse.Namespace,
    p_host: str,
    hosts: Sequence[str],
    known: dict[str, Checked],
    *,
    first: bool,
) -> dict[str, Checked]:
    """`known` holds the hosts that are already at work, which the others must be like."""
    # Later on, a new p has the model from the old.
    model = [str(args.model / "model.json")] if first and args.model != bundled.MODEL else []
    found = remote.on_each(lambda host: _probe(rig, args, host, p_host, model), hosts)
    good = {host: each.facts for host, each in (known | found).items() if each.facts}
    refused = good.get(p_host, {}).get("refused", {})
    for host, checked in found.items():
        if checked.facts:
            checked.problems += _faults(host, good, live=bool(rig.cameras))
            if host in refused:
                checked.problems.append(remote.login_problem(host, refused[host], p_host))
    return found


def describe_problems(found: dict[str, Checked]) -> str:
    hosts_with = defaultdict(list)
    for host, checked in found.items():
        for problem in checked.problems:
            hosts_with[problem].append(host)
    return "\n".join(f"  {', '.join(hosts)}: {problem}" for problem, hosts in hosts_with.items())


def way_between(hosts: Sequence[str], found: dict[str, Checked]) -> tuple[list[str], str | None]:
    """Give the networks that the hosts' names lead to, and their interface if all call it alike.

    Left to itself, MPI would also try a Docker bridge, which has one address on every host.
    """
    good = {host: found[host].facts for host in hosts}
    owned = [(host, own) for host in hosts if (own := _named_interface(host, good))]
    interfaces = {good[host]["interfaces"][own] for host, own in owned}
    networks = sorted({str(ip_interface(own).network) for _, own in owned})
    return networks, interfaces.pop() if len(interfaces) == 1 else None


def _probe(rig: Rig, args: argparse.Namespace, host: str, p_host: str, model: list[str]) -> Checked:
    others, is_p = [each for each in rig.hosts if each != host], host == p_host
    cameras = [camera for camera, seat in zip(rig.cameras, rig.seats, strict=False) if seat == host]
    paths = [
        each.source
        for each in cameras
        if each.source[:1] in ("/", "~") and each.source[:5] != "/dev/"
    ]
    if not cameras and args.views != [bundled.OBJECTS] and not is_pattern(str(args.views[0])):
        paths += map(str, args.views)
    request = {
        "do": "probe",
        "engine": "torch" if args.engine == "torch" else "onnxruntime",
        "folder": os.getcwd(),
        "names": others,
        # p's host starts the others. One login shows whether another could take its place.
        "logins": others if is_p else [p_host],
        "paths": paths + (model if is_p else []),
        "programs": [shlex.split(each.command)[0] for each in cameras if each.command],
    }
    script = f"echo bits $(getconf LONG_BIT); {rig.agent}"
    done = remote.run(remote.shell(host, script), LIMIT_S, json.dumps(request) + "\n")
    lines = done.stdout.splitlines()
    if not lines:
        return Checked([remote.login_problem(host, done.stderr)])
    if not lines[0].startswith("bits "):
        return Checked(
            ["its shell prints text on login, which breaks MPI. Take that out of ~/.bashrc."]
        )
    if lines[0] == "bits 32":
        return Checked(
            ["its system is 32-bit, and ONNX Runtime has no such build. Install a 64-bit one."]
        )
    if not lines[1:]:
        return Checked([f"mvmpi does not start ({remote.last_line(done.stderr)}). {SET_UP}"])
    facts = json.loads(lines[1])
    if "error" in facts:
        return Checked([facts["error"]])
    problems = [] if lines[2:] else [_engine_problem(request["engine"], done.stderr)]
    return Checked(problems, facts)


def _engine_problem(engine: object, stderr: str) -> str:
    cause = remote.last_line(stderr) if stderr.strip() else "the process was killed"
    return f"{engine} dies on import ({cause}). Install a build for this processor."


def _faults(host: str, good: dict[str, dict[str, Any]], *, live: bool) -> Iterator[str]:
    facts = good[host]
    for name in "mvmpi", "MPI", "Python", "path of Python":
        ((usual, _),) = Counter(each[name] for each in good.values()).most_common(1)
        wanted = fingerprint() if name == "mvmpi" else usual
        if facts[name] != wanted:
            yield f"its {name} is {facts[name]}, and not {wanted}. {SET_UP}"
    if facts["foreign_mpirun"]:
        yield f"{facts['foreign_mpirun']} is not of {facts['MPI']}, which mpi4py loads. {SET_UP}"
    if live and not facts["has_video"]:
        yield "it lacks the video library. In the mvmpi folder, run: pip install '.[cameras]'"
    for path in facts["missing"]:
        yield f"it has no {path}. Copy it there, or correct the name."
    others = {other: theirs for other, theirs in good.items() if other != host}
    for other, theirs in others.items():
        if not facts["addresses"][other] or ip_address(facts["addresses"][other]).is_loopback:
            yield f"it does not know the address of {other}. Add that to its /etc/hosts."
        if facts["hostname"] == theirs["hostname"]:
            yield f"another host is called {facts['hostname']} too. Rename one, with hostnamectl."
    if others and not _named_interface(host, good):
        yield "no other host knows its address, or it lacks `ip`. Correct their /etc/hosts."


def _named_interface(host: str, good: dict[str, dict[str, Any]]) -> str | None:
    named = {theirs["addresses"].get(host) for theirs in good.values()} - {"127.0.0.1"}
    return next((own for own in good[host]["interfaces"] if own.partition("/")[0] in named), None)
