"""The optimisation loop of both steps: schedule, time budget, checkpoints and progress."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mvmpi.console import progress_bar
from mvmpi.errors import UserError
from mvmpi.files import whole
from mvmpi.training.team import Team

CHECKPOINT_EVERY_S = 60
WARM_UP = 0.03
POINTS, CHECKS = 40, 5  # on a curve

# The share done, the mean loss since the last row, and validation accuracy or -1.
History = list[tuple[float, float, float]]


@dataclass(frozen=True)
class Schedule:
    """The learning rate reaches zero after `steps` or `seconds`, whichever comes first."""

    steps: int
    seconds: float
    learning_rate: float
    seed: int
    team: Team = field(default_factory=Team)


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    history: History = field(default_factory=list)

    def share_of(self, schedule: Schedule) -> float:
        return min(1, max(self.steps / schedule.steps, self.seconds / schedule.seconds))


def optimise(
    title: str,
    network: nn.Module,
    loss_of_batch: Callable[[np.random.Generator, float], Tensor],
    schedule: Schedule,
    checkpoint: Path | None,
    check: Callable[[], float] | None = None,
) -> Progress:
    """Train `network`, from the checkpoint if there is one."""
    parameters, team = list(network.parameters()), schedule.team
    optimiser = torch.optim.AdamW(
        [
            {"params": [each for each in parameters if each.ndim > 1], "weight_decay": 0.05},
            {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
        ],
        fused=True,
    )
    resuming = checkpoint and checkpoint.exists()
    progress = _resume(checkpoint, network, optimiser) if checkpoint and resuming else Progress()
    started, saved, losses = time.monotonic() - progress.seconds, progress.seconds, []
    with progress_bar(title, total=1) as show:
        while (done := progress.share_of(schedule)) < 1:
            for group in optimiser.param_groups:
                group["lr"] = schedule.learning_rate * min(done / WARM_UP + 0.01, 1 - done)
            # Seeded by step, so a resumed run draws what an unbroken one would have.
            random = np.random.default_rng([schedule.seed, progress.steps, team.rank])
            torch.manual_seed(int(random.integers(2**62)))
            network.train()
            loss = loss_of_batch(random, done)
            if not loss.isfinite():
                raise UserError(
                    f"{title} diverged at step {progress.steps}. Lower --learning-rate."
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
            progress.steps += 1
            progress.seconds = team.agreed(time.monotonic() - started)
            now = progress.share_of(schedule)
            if int(now * POINTS) > int(done * POINTS):
                network.eval()
                with torch.no_grad():
                    right = check() if check and int(now * CHECKS) > int(done * CHECKS) else -1
                progress.history.append((now, float(np.mean(losses)), right))
                losses.clear()
            show(now, f"step {progress.steps}, loss {loss.item():.2f}")
            if checkpoint and progress.seconds - saved > CHECKPOINT_EVERY_S:
                _save(checkpoint, network, optimiser, progress)
                saved = progress.seconds
    optimiser.state.clear()
    if checkpoint:
        _save(checkpoint, network, optimiser, progress)
    network.eval().zero_grad()
    return progress


def _save(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, progress: Progress
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    tensors["loop/progress"] = torch.tensor([progress.steps, progress.seconds], dtype=torch.float64)
    tensors["loop/history"] = torch.tensor(progress.history, dtype=torch.float64)
    with whole(path) as draft:
        save_file({name: value.contiguous() for name, value in tensors.items()}, draft)


def _resume(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> Progress:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, value in load_file(path).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    network.load_state_dict(groups.pop("network"))
    loop = groups.pop("loop")
    state = {int(index): tensors for index, tensors in groups.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    # The fused optimiser walks memory in order, so its state must be laid out as the weights are.
    for parameter, moments in optimiser.state.items():
        for name in "exp_avg", "exp_avg_sq":
            moments[name] = torch.empty_like(parameter).copy_(moments[name])
    steps, seconds = loop["progress"].tolist()
    return Progress(int(steps), seconds, [tuple(row) for row in loop["history"].tolist()])
