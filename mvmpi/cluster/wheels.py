"""The wheels that a node needs, gathered on this machine for the node's processor and Python."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mvmpi
from mvmpi.cluster.probe import fingerprint
from mvmpi.cluster.remote import last_line
from mvmpi.errors import UserError

PROJECT_FILES = "setup.cfg", "pyproject.toml", "README.md"


@dataclass(frozen=True)
class System:
    machine: str
    python: str
    glibc: int = 36  # the 36 of 2.36, which is Debian 12's


def wheels_for(system: System, extras: str, folder: Path) -> list[Path]:
    """Only what `folder` lacks is fetched, so a second run needs no internet."""
    folder.mkdir(parents=True, exist_ok=True)
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, system.glibc + 1))]
    wanted = [
        *(f"--platform={tag}_{system.machine}" for tag in tags),
        *(f"--python-version={system.python}", "--only-binary=:all:", f"--find-links={folder}"),
        *(f"{_own_wheel(folder)}[{extras}]", "pip"),
    ]
    resolve = (
        "install",
        "--dry-run",
        "--ignore-installed",
        f"--target={folder}/unused",
        "--no-index",
    )
    try:
        report = _pip("--isolated", *resolve, "--report=-", *wanted)
    except UserError:
        _pip("download", f"--dest={folder}", *wanted)
        report = _pip("--isolated", *resolve, "--report=-", *wanted)
    urls = (each["download_info"]["url"] for each in json.loads(report)["install"])
    return [Path(unquote(urlsplit(url).path)) for url in urls]


def _own_wheel(folder: Path) -> Path:
    built = folder / f"mvmpi-{fingerprint()}"
    if not any(built.glob("*.whl")):
        with tempfile.TemporaryDirectory() as scratch:
            _pip("wheel", "--no-deps", f"--wheel-dir={built}", _own_source(Path(scratch)))
    return next(built.glob("*.whl"))


def _own_source(scratch: Path) -> str:
    package = Path(mvmpi.__file__).parent
    if (package.parent / "setup.cfg").exists():
        # From a copy, since an old `build` folder would add files that the checkout has lost.
        shutil.copytree(package, scratch / "mvmpi", ignore=shutil.ignore_patterns("__pycache__"))
        for name in PROJECT_FILES:
            shutil.copy(package.parent / name, scratch)
        return str(scratch)
    origin = json.loads(distribution("mvmpi").read_text("direct_url.json") or "{}")
    if not origin:
        raise UserError(
            "cannot tell where this mvmpi came from. Install it from its folder or wheel."
        )
    vcs = origin.get("vcs_info")
    return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]


def _pip(*words: str) -> str:
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *words]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise UserError(
            f"pip cannot gather the nodes' wheels ({last_line(done.stderr)}). This machine needs "
            "the internet once: see `mvmpi setup --fetch`."
        )
    return done.stdout
