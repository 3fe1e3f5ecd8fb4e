"""The optimisation loop of both steps: schedule, time budget, checkpoints and progress."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mvmpi.console import progress_bar
from mvmpi.errors import UserError
from mvmpi.files import whole

CHECKPOINT_EVERY_S = 60
WARM_UP = 0.03


@dataclass(frozen=True)
class Schedule:
    """The learning rate reaches zero after `steps` or `seconds`, whichever comes first."""

    steps: int
    seconds: float
    learning_rate: float
    seed: int


def optimise(
    title: str,
    network: nn.Module,
    loss_of_batch: Callable[[np.random.Generator, float], Tensor],
    schedule: Schedule,
    checkpoint: Path,
) -> tuple[int, float]:
    """Train `network`, from the checkpoint if there is one; give the steps and seconds spent."""
    parameters = list(network.parameters())
    optimiser = torch.optim.AdamW(
        [
            {"params": [each for each in parameters if each.ndim > 1], "weight_decay": 0.05},
            {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
        ],
        fused=True,
    )
    step, spent = _resume(checkpoint, network, optimiser) if checkpoint.exists() else (0, 0.0)
    started, saved = time.monotonic() - spent, spent
    network.train()
    with progress_bar(title, total=1) as show:
        while (done := max(step / schedule.steps, spent / schedule.seconds)) < 1:
            for group in optimiser.param_groups:
                group["lr"] = schedule.learning_rate * min(done / WARM_UP + 0.01, 1 - done)
            # Seeded by step, so a resumed run draws what an unbroken one would have.
            random = np.random.default_rng([schedule.seed, step])
            torch.manual_seed(int(random.integers(2**62)))
            loss = loss_of_batch(random, done)
            if not loss.isfinite():
                raise UserError(f"{title} diverged at step {step}. Lower --learning-rate.")
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            step, spent = step + 1, time.monotonic() - started
            show(done, f"step {step}, loss {loss.item():.2f}")
            if spent - saved > CHECKPOINT_EVERY_S:
                _save(checkpoint, network, optimiser, step, spent)
                saved = spent
    optimiser.state.clear()
    _save(checkpoint, network, optimiser, step, spent)
    network.eval().zero_grad()
    return step, spent


def _save(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, step: int, spent: float
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    tensors["loop/progress"] = torch.tensor([step, spent], dtype=torch.float64)
    with whole(path) as draft:
        save_file({name: value.contiguous() for name, value in tensors.items()}, draft)


def _resume(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[int, float]:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, value in load_file(path).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    network.load_state_dict(groups.pop("network"))
    step, spent = groups.pop("loop")["progress"].tolist()
    state = {int(index): tensors for index, tensors in groups.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    # The fused optimiser walks memory in order, so its state must be laid out as the weights are.
    for parameter, moments in optimiser.state.items():
        for name in "exp_avg", "exp_avg_sq":
            moments[name] = torch.empty_like(parameter).copy_(moments[name])
    return int(step), spent
