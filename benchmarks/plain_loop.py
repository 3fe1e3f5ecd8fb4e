"""The baseline for training: fine-tune the same backbone the usual way, to the paper's accuracy.

`python -m benchmarks.plain_loop CALTECH MODEL` uses the splits of the mvmpi model.
"""

import json
import sys
import time
from pathlib import Path

import timm
import torch
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms

from mvmpi.data.sources import open_views
from mvmpi.data.splits import Earlier, divide
from mvmpi.model import Model

PAPER = 0.933
EPOCHS, CHECKS_AN_EPOCH = 4, 4


def fine_tune(data: Path, model: Model) -> dict[str, float | bool]:
    """Stop at the first check that reaches the paper's accuracy. Checks are not timed."""
    views, fit = open_views([data]), model.preprocessing
    parts = divide(views, 0, None, [Earlier(model.training, model.classes)])
    start = time.monotonic()
    prepare = [transforms.Resize((fit.size, fit.size)), transforms.ToTensor()]
    images = datasets.ImageFolder(
        data, transforms.Compose([*prepare, transforms.Normalize(fit.mean, fit.std)])
    )
    place = {f"{Path(p).parent.name}/{Path(p).stem}": n for n, (p, _) in enumerate(images.samples)}
    train, validation, test = (
        DataLoader(Subset(images, [place[views.key(index)] for index in objects]), 32, shuffle=True)
        for objects in (parts.learn, parts.validation, views.select("test"))
    )
    torch.manual_seed(0)
    network = timm.create_model(
        model.backbone.name, pretrained=True, num_classes=len(model.classes)
    )
    optimiser = torch.optim.AdamW(network.parameters(), 3e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS * len(train))
    batches, reached = (batch for _ in range(EPOCHS) for batch in train), False
    for step, (inputs, labels) in enumerate(batches, start=1):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network.train()(inputs), labels).backward()
        optimiser.step()
        schedule.step()
        if step % (len(train) // CHECKS_AN_EPOCH) == 0:
            paused = time.monotonic()
            reached = _accuracy(network, validation) >= PAPER
            start += time.monotonic() - paused
            if reached:
                break
    took = {"seconds": time.monotonic() - start, "epochs": step / len(train)}
    return took | {"reached": reached, "accuracy": _accuracy(network, test)}


@torch.no_grad()
def _accuracy(network: torch.nn.Module, batches: DataLoader) -> float:
    hits = [network.eval()(inputs).argmax(dim=1) == labels for inputs, labels in batches]
    return float(torch.cat(hits).float().mean())


if __name__ == "__main__":
    print(json.dumps(fine_tune(Path(sys.argv[1]), Model.load(Path(sys.argv[2])))))
