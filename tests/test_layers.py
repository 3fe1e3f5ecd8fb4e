"""Imports point one way, as docs/architecture.md says."""

import ast

from tests.support import ROOT

DOWNWARDS = ["commands", "cluster", "training", "node", "nets", "results", "data"]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_folder_imports_only_from_below_and_torch_stays_behind_the_engine():
    upwards, reach_torch = [], set()
    for level, folder in enumerate(DOWNWARDS):
        for path in (ROOT / "mvmpi" / folder).rglob("*.py"):
            for name in imports_of(path):
                if name.startswith(tuple(f"mvmpi.{above}." for above in DOWNWARDS[:level])):
                    upwards.append((path.name, name))
                if name.startswith(("torch", "timm", "mvmpi.nets", "mvmpi.training")):
                    reach_torch.add(f"{folder}/{path.name}" if folder == "node" else folder)
    assert upwards == []
    assert reach_torch == {"commands", "training", "nets", "node/engines.py"}
