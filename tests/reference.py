"""The schemes of the bundled model, from their equations, with no code of mvmpi's."""

import json
from functools import cache

import h5py
import numpy as np
import torch
import torchvision
from safetensors.numpy import load_file

from mvmpi.bundled import MODEL, OBJECTS

ABOUT = json.loads((MODEL / "model.json").read_text())


@cache
def maps_of(index):
    """Give one object's (12, N, m) maps, by torchvision's own ResNet."""
    stored = load_file(MODEL / "cnn1.safetensors")
    net = torchvision.models.resnet18().eval()
    weights = {name.removeprefix("cnn1.layers."): torch.tensor(v) for name, v in stored.items()}
    missing, _ = net.load_state_dict(weights, strict=False)
    assert all(name.startswith(("layer4", "fc")) for name in missing)
    with h5py.File(OBJECTS) as file:
        pixels = (file["images"][index] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    front = torch.nn.Sequential(*list(net.children())[:7])
    with torch.no_grad():
        return front(torch.tensor(pixels).permute(0, 3, 1, 2).float()).flatten(2).double().numpy()


class Layers:
    def __init__(self, scheme):
        self.weights = load_file(MODEL / f"{scheme}.safetensors")

    def linear(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, name, x):
        x = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def map_sums(self, name, maps):
        return self.norm(f"{name}.norm", (maps * self.weights[f"{name}.weight"]).sum(axis=1))

    def head(self, name, x):
        return self.linear(f"{name}.logits.1", relu(self.linear(f"{name}.hidden.1", x)))

    def cnn2(self, maps, digest=None):
        x = self.map_sums("cnn2.front", maps)
        if digest is not None:
            x = np.concatenate([x, self.norm("cnn2.digest_norm", digest)])
        return self.head("cnn2.head", x)


def relu(x):
    return np.maximum(x, 0)


def softmax(logits):
    return np.exp(logits - logits.max()) / np.exp(logits - logits.max()).sum()


def strongest(values, p):
    """Ties go to p, then to the lowest view."""
    return max(range(len(values)), key=lambda j: (values[j], j == p, -j))


def logits(scheme, views, p, boost=1.0, sure_enough=None):
    """Classify (K, N, m) maps."""
    net = Layers("code" if scheme == "cascade" else scheme)
    count = len(views)
    if scheme in ("max", "avg"):
        return net.cnn2(views.max(axis=0) if scheme == "max" else views.mean(axis=0))

    if scheme in ("safs", "esafs"):
        pooled, s_avg = [], []
        for i, s in enumerate(views.mean(axis=2).T):
            winner = strongest([s[j] * (boost if j == p else 1) for j in range(count)], p)
            pooled.append(views[winner, i])
            s_avg.append(np.delete(s, winner).mean() if count > 1 else 0)
        return net.cnn2(np.array(pooled), np.array(s_avg) if scheme == "esafs" else None)

    if scheme.startswith("mrvp"):
        f = net.linear("reduce", views.mean(axis=2))
        d = strongest(relu(net.linear("early", f)).sum(axis=1), p)
        rest = np.delete(f, d, axis=0) if count > 1 else np.zeros_like(f)
        return net.cnn2(views[d], rest.mean(axis=0) if scheme == "mrvp-avg" else rest.max(axis=0))

    if scheme == "vote":
        own = [net.head("head", net.map_sums("front", maps)) for maps in views]
        votes = np.bincount(np.argmax(own, axis=1), minlength=len(own[p]))
        winner = max(range(len(votes)), key=lambda label: (votes[label], own[p][label]))
        return np.log(votes.clip(1e-12)) + 2e-6 * (np.arange(len(votes)) == winner)

    def fused(ranks):
        sums = np.array([net.map_sums("encoder.0", views[j]) for j in ranks])
        codes = np.tanh(net.linear("encoder.4", relu(net.linear("encoder.2", sums))))
        evidence = relu(net.linear("expand.0", np.round(7.5 * (codes + 1)) / 7.5 - 1))
        return net.head("head", np.concatenate([evidence.mean(axis=0), evidence.max(axis=0)]))

    if scheme == "cascade":
        for ranks in ASKED[count]:
            so_far = fused([(p + step) % count for step in ranks])
            if softmax(so_far).max() >= sure_enough:
                return so_far
    return fused(range(count))


# The views that p has before the last stage, in steps round the ring.
ASKED = {1: [], 2: [[0]], 5: [[0], [0, 1, 3]], 12: [[0], [0, 4, 8], [0, 2, 4, 6, 8, 10]]}
