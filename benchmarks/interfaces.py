"""Time every command and the Python API on a small and a large input, and p against the ranks."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.bench import Bench
from benchmarks.commands import MVMPI, timed
from benchmarks.faults import TINY
from benchmarks.own_data import write_large_jpeg
from benchmarks.stored import Row
from benchmarks.work import Work
from mvmpi.cluster.mpirun import INFER, local_ranks
from mvmpi.console import note

Trial = tuple[str, str, list[object]]  # the interface, the input, and the command

API = "import sys, mvmpi; [0 for _ in mvmpi.classify(*sys.argv[1:2], model=sys.argv[2], \
scheme='code', repeat=sys.argv[3], limit=sys.argv[3])]"
CHECKPOINT = """import sys, torch, torchvision
net = getattr(torchvision.models, sys.argv[1])(num_classes=40)
parts = {"net_1": torch.nn.Sequential(*list(net.children())[:-1]), "net_2": net.fc}
torch.save(torch.nn.ModuleDict(parts).state_dict(), sys.argv[1])"""


def interfaces(bench: Bench, work: Work) -> list[Row]:
    ring, photographs, rows = work["ring48.h5"], work["eth80-ring"], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for trials in (
            _starting(ring),
            _frames(folder),
            _own_data(folder, photographs),
            _shapes(folder),
        ):
            for name, size, command in trials:
                done = timed(*command)
                first = done.first_line_s if name in ("infer", "launch", "testbed") else None
                rows.append(
                    {"name": name, "input": size, "seconds": done.seconds, "first_s": first}
                )
                note(str(rows[-1]))
    return rows


def _starting(ring: Path) -> Iterator[Trial]:
    yield "--help", "", [*MVMPI, "--help"]
    for ranks in 2, 12, 48:
        options = "--views", ring, "--limit", 10
        yield "infer", f"{ranks} ranks", [*local_ranks(ranks), *INFER, *options]
        yield "launch", f"{ranks} ranks", [*MVMPI, "launch", "-n", ranks, "--", *options]
        yield "testbed", f"{ranks} hosts", [*MVMPI, "testbed", "--hosts", ranks, "--", *options]


def _frames(folder: Path) -> Iterator[Trial]:
    """With a tiny model on three ranks, so that the runtime's own cost shows."""
    for frames in 10, 100_000:
        size, record = f"{frames:,} frames", folder / f"{frames}.h5"
        options = ["--model", TINY / "model", "--views", TINY / "views.h5", "--scheme", "code"]
        options += ["--repeat", frames, "--limit", frames, "--json", "--record", record, "--force"]
        yield "launch", size, [*MVMPI, "launch", "--", *options]
        yield "infer", size, [*local_ranks(3), *INFER, *options]
        api = sys.executable, "-c", API, TINY / "views.h5", TINY / "model", frames
        yield "classify()", size, [*local_ranks(3), *api]
        yield "merge", size, [*MVMPI, "merge", record]
        for output in "--out", "--csv", "--trace":
            yield f"report {output}", size, [*MVMPI, "report", record, output, f"{record}{output}"]


def _own_data(folder: Path, photographs: Path) -> Iterator[Trial]:
    large, random = write_large_jpeg(folder / "large.jpg", photographs), np.random.default_rng(0)
    options: tuple[object, ...]
    for classes, each in (2, 12), (100, 12), (1000, 12), (2, 0):
        data, model = folder / f"data{classes}-{each}", folder / f"model{classes}-{each}"
        for kind in range(classes):
            (data / f"c{kind}").mkdir(parents=True)
            pattern = random.integers(40, 216, (4, 4, 3)).repeat(16, axis=0).repeat(16, axis=1)
            for number in range(each):
                pixels = (pattern + random.integers(-40, 40, pattern.shape)).astype(np.uint8)
                Image.fromarray(pixels).save(data / f"c{kind}/image_{number}.jpg")
            for number in range(0 if each else 50):
                os.link(large, data / f"c{kind}/image_{number}.jpg")
        size = f"{classes * (each or 50):,} images of {classes:,} classes, "
        size += "64 px" if each else "12 MP"
        options = "--scheme", "esafs", "--scheme", "code", "--cnn1", "frozen", "--size", 64
        yield "train", size, [*MVMPI, "train", data, "--out", model, *options]
        yield "eval", size, [*MVMPI, "eval", data, "--model", model, "--split", "all"]
        if classes != 100:
            options = (
                "--views",
                data,
                "--model",
                model,
                "--split",
                "all",
                "--descriptors",
                f"{data}.h5",
            )
            yield "infer", size, [*local_ranks(1), *INFER, *options]
            yield "nearest", size, [*MVMPI, "nearest", f"{data}.h5"]
    for cameras in 2, 12:
        (folder / f"drop{cameras}").mkdir()
        shutil.copyfile(large, folder / f"drop{cameras}/new.jpg")
        rig = folder / f"{cameras}.toml"
        rig.write_text("max_age = 30\n" + cameras * f"[[camera]]\nsource = 'drop{cameras}'\n")
        options = "--out", folder / "shots", "--label", "x", "--shots", 3, "--every", 0
        yield "capture", f"{cameras} cameras, 3 shots, 12 MP", [*MVMPI, "capture", rig, *options]


def _shapes(folder: Path) -> Iterator[Trial]:
    import trimesh

    for divisions in 1, 8:
        mesh = trimesh.creation.icosphere(divisions)
        mesh.export(path := folder / f"{divisions}.ply")
        for style in "points", "shaded":
            command: list[object] = [*MVMPI, "render", path, f"{path}.{style}.h5", "--style", style]
            yield f"render --style {style}", f"{len(mesh.faces):,} faces", command
    for name in "resnet18", "resnet50":
        subprocess.run([sys.executable, "-c", CHECKPOINT, name], cwd=folder, check=True)
        yield "import", name, [*MVMPI, "import", folder / name, "--out", folder / f"{name}.model"]
        yield "backbones", name, [*MVMPI, "backbones", name]


def root_cost(bench: Bench, work: Work) -> list[Row]:
    """p's processor time for a frame. Unpaced, on a fast link, it spends little of it waiting."""
    rows, frames = [], 150
    for ranks in 2, 12, 24, 48:
        for scheme in "code", "esafs":
            options = f"--views={work['ring48.h5']}", f"--scheme={scheme}", f"--limit={frames}"
            fast = replace(bench, ranks=ranks, rate="1gbit")
            *_, last = fast.run([*INFER, *options, "--transport=p2p", "--json"])
            root_ms = 1000 * last["summary"]["cpu_s"][0] / frames
            rows.append({"name": scheme, "ranks": ranks, "root_ms": root_ms})
    return rows
