"""The suites on data as users have it: folders of photographs, and meshes."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.bench import Bench
from benchmarks.commands import MVMPI, timed
from benchmarks.stored import Row
from benchmarks.work import Work
from mvmpi import bundled
from mvmpi.data.preprocessing import decode
from mvmpi.defaults import IMAGE_SIZE, IMAGES_BACKBONE, IMAGES_BACKBONE_SIZE, SCHEME
from mvmpi.model import Model
from mvmpi.node.cost import median_ms, node_costs

FOLDS = 5
TAUGHT_MINUTES = 1.5
NEWER = (
    "mobilenetv2_100.ra_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3_large_100.ra_in1k",
)


def caltech(bench: Bench, work: Work) -> list[Row]:
    data = work["caltech101"]
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(*MVMPI, "train", data, "--out", model := Path(folder, "model")).seconds
        figures = timed(*MVMPI, "eval", data, "--model", model, "--json").json
        plain = timed(sys.executable, "-m", "benchmarks.plain_loop", data, model).json
    rows = [{"name": name, "seconds": seconds, **_brief(each)} for name, each in figures.items()]
    return [*rows, {"name": "plain loop", **plain}]


def eth80(bench: Bench, work: Work) -> list[Row]:
    data, rows = work["eth80-ring"], []
    for fold in range(1, FOLDS + 1):
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model")
            took = timed(*MVMPI, "train", data, "--out", model, "--fold", f"{fold}/{FOLDS}").seconds
            options = "--model", model, "--scheme", "code", "--json"
            row = _brief(timed(*MVMPI, "eval", data, *options).json["code"])
            for ranks in 16, 4:
                run = timed(*MVMPI, "launch", "-n", ranks, "--", "--views", data, *options)
                row[f"on_{ranks}_ranks"] = run.json["summary"]["accuracy"]
        rows.append({"name": f"fold {fold}", "seconds": took, **row})
    return rows


def inputs(bench: Bench, work: Work) -> list[Row]:
    """Meshes, and a large photograph."""
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for style in "shaded", "points":
            out = Path(folder, f"{style}.h5")
            took = timed(*MVMPI, "render", work["modelnet10-sample"], out, "--style", style).seconds
            rows.append({"name": style, "seconds": took})
        rows[-1] |= _brief(timed(*MVMPI, "eval", out, "--scheme", SCHEME, "--json").json[SCHEME])
        large = write_large_jpeg(Path(folder, "large.jpg"), work["eth80-ring"])
        fit = replace(Model.load(bundled.MODEL).preprocessing, size=IMAGES_BACKBONE_SIZE)
        for name, read in {
            "JPEG": lambda: fit.fit(decode(large, fit.size)),
            "plain JPEG": lambda: fit.fit(Image.open(large)),
        }.items():
            rows.append({"name": name, "view_ms": median_ms(read), "bytes": large.stat().st_size})
    return rows


def write_large_jpeg(path: Path, photographs: Path) -> Path:
    """Make 12 megapixels with a phone's detail: a mosaic of photographs, and a sensor's noise."""
    mosaic = Image.new("RGB", (4000, 3000))
    for index, tile in enumerate(sorted(photographs.rglob("*.jpg"))[:192]):
        mosaic.paste(Image.open(tile).resize((250, 250)), (index % 16 * 250, index // 16 * 250))
    noise = np.random.default_rng(0).integers(-4, 5, (3000, 4000, 1), np.int16)
    Image.fromarray((np.array(mosaic) + noise).clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return path


def mobilenets(bench: Bench, work: Work) -> list[Row]:
    """The second paper's table. v1 is taught by the default model, for a bounded time."""
    data, rows = work["caltech101"], []
    with tempfile.TemporaryDirectory() as folder:
        taught = (
            "--from-scratch",
            "--teacher",
            Path(folder, IMAGES_BACKBONE),
            "--minutes",
            TAUGHT_MINUTES,
        )
        starts: dict[str, tuple[object, ...]] = dict.fromkeys((IMAGES_BACKBONE, *NEWER), ())
        starts |= {f"mobilenetv1_{width}": taught for width in ("050", "075", "100")}
        for name, start in starts.items():
            out = Path(folder, name)
            done = timed(
                *MVMPI,
                "train",
                data,
                "--out",
                out,
                "--scheme",
                SCHEME,
                "--backbone",
                name,
                "--size",
                IMAGE_SIZE,
                *start,
            )
            model = Model.load(out)
            row = _brief(timed(*MVMPI, "eval", data, "--model", out, "--json").json[SCHEME])
            row |= {"seconds": done.seconds, "cpu_s": done.cpu_s, "joules": done.joules}
            row |= {
                "view_ms": sum(node_costs(model, 1)[SCHEME]),
                "images": model.training["images"],
            }
            floats = len(model.training["validation"]["float_layers"])
            rows.append({"name": name, "float_layers": floats, "watts": bench.watts, **row})
    return rows


def _brief(figures: Row) -> Row:
    return {name: figures[name] for name in ("objects", "accuracy", "accuracy_interval")}
