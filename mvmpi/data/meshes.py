"""Meshes in OFF, OBJ, STL, PLY or glTF, as triangles with y up."""

import logging
import os
from pathlib import Path

import numpy as np

from mvmpi.data.image_files import Subject, catalogue_of
from mvmpi.data.tree import Leaf, leaves, suffix_of
from mvmpi.data.views import UNSPLIT, Catalogue
from mvmpi.errors import UserError, needs_extra

# As ModelNet and CAD tools have it, and as graphics tools do.
USUAL_UP = {".off": "z", ".stl": "z", ".obj": "y", ".ply": "y", ".glb": "y", ".gltf": "y"}
MAX_FACES = 3_000_000
MAX_BYTES = 200 << 20


def find_meshes(source: Path, split: str | None) -> tuple[Catalogue, list[str]] | None:
    """List the meshes of a folder, or the one that `source` is; nothing if there is none."""
    if source.is_dir():
        found = leaves(source, USUAL_UP)
    else:
        found = [Leaf(str(source), (), UNSPLIT)] if suffix_of(source.name) in USUAL_UP else []
    if not found:
        return None
    chosen = [leaf for leaf in found if split in (None, "all", leaf.split)]
    if not chosen:
        known = ", ".join(sorted({leaf.split for leaf in found}))
        raise UserError(f"{source} has no split '{split}'. It has: {known}.")
    paths: dict[Subject, str] = {}
    for leaf in chosen:
        kind, *between = leaf.folders or [""]
        subject = Subject(kind, "-".join([*between, leaf.stem]), leaf.split)
        if paths.setdefault(subject, leaf.path) != leaf.path:
            raise UserError(
                f"{paths[subject]} and {leaf.path} have one name. Remove or rename one."
            )
        if os.path.getsize(leaf.path) > MAX_BYTES:
            raise UserError(f"{leaf.path} is over {MAX_BYTES >> 20} MB. Simplify the mesh.")
    return catalogue_of(source, list(paths)), list(paths.values())


def read_triangles(path: str, up: str | None) -> np.ndarray:
    """Give (faces, 3 corners, 3) points, centred and within the unit ball."""
    with needs_extra("meshes"):
        import trimesh
    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    try:
        scene = trimesh.load_scene(path, suffix_of(path)[1:], process=False, skip_materials=True)
        placed = (scene.graph[node] for node in scene.graph.nodes_geometry)
        parts = [(scene.geometry[name], matrix) for matrix, name in placed]
        parts = [part for part in parts if len(getattr(part[0], "faces", ()))]
        # A scene may place one part any number of times, so count before building.
        faces = sum(len(mesh.faces) for mesh, _ in parts)
        if not 0 < faces <= MAX_FACES:
            raise UserError(f"{path} has {faces:,} faces. A mesh needs from 1 to {MAX_FACES:,}.")
        triangles = np.concatenate(
            [trimesh.transform_points(mesh.vertices, at)[mesh.faces] for mesh, at in parts]
        )
    except UserError:
        raise
    except Exception as error:  # each format's parser fails in its own way
        raise UserError(
            f"cannot read the mesh {path} ({type(error).__name__}: {error}). Export it again."
        ) from error
    if not np.isfinite(triangles).all() or not areas(triangles).any():
        raise UserError(f"{path} has no surface, or points that are not finite. Mend or remove it.")
    triangles -= (triangles.min(axis=(0, 1)) + triangles.max(axis=(0, 1))) / 2
    triangles /= np.linalg.norm(triangles, axis=2).max()
    return y_up(triangles.astype(np.float32), up or USUAL_UP[suffix_of(path)])


def y_up(points: np.ndarray, up: str) -> np.ndarray:
    return points if up == "y" else points[..., [0, 2, 1]] * np.array([1, 1, -1], "f")


def areas(triangles: np.ndarray) -> np.ndarray:
    a, b, c = triangles.swapaxes(0, 1)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).astype(float)


def sample(triangles: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw points evenly over the surface."""
    weights = areas(triangles)
    chosen = triangles[random.choice(len(weights), count, p=weights / weights.sum())]
    return np.einsum("pc,pcx->px", random.dirichlet([1, 1, 1], count), chosen)
