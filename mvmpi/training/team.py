"""The processes that share step one, when torchrun started several."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

from mvmpi.errors import UserError
from mvmpi.nets.engine import DEVICE


@dataclass(frozen=True)
class Team:
    """The first process keeps the checkpoints and goes on to step two."""

    rank: int = 0
    size: int = 1

    @classmethod
    def from_environment(cls) -> "Team":
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    @contextmanager
    def gathered(self, settings: dict[str, Any], checkpoint: Path) -> Iterator[None]:
        """Meet the others, check that all mean the same run, and hand round its checkpoint."""
        if self.size == 1:
            yield
            return
        if DEVICE.type == "cuda":
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        try:
            distributed.init_process_group(
                "cpu:gloo,cuda:nccl" if DEVICE.type == "cuda" else "gloo"
            )
            mine = hashlib.sha256(json.dumps(settings, default=str).encode()).digest()
            differing = torch.tensor([self._from_first(mine) != mine], dtype=torch.int32)
            distributed.all_reduce(differing)
            if differing:
                raise UserError("the hosts have different data or options. Give each the same.")
            stored = self._from_first(checkpoint.read_bytes() if checkpoint.exists() else b"")
            if stored and self.rank:
                checkpoint.write_bytes(stored)
            yield
        except RuntimeError as error:
            if not isinstance(error, distributed.DistError) and "gloo" not in str(error).lower():
                raise
            raise UserError(
                f"lost touch with another training process ({str(error).splitlines()[0]}). "
                "Start them all again to resume."
            ) from error
        finally:
            if distributed.is_initialized():
                distributed.destroy_process_group()

    def averaging(self, network: nn.Module) -> nn.Module:
        return network if self.size == 1 else nn.parallel.DistributedDataParallel(network)

    def agreed(self, value: float) -> float:
        """Give the first process's value, so that all stop at the same step."""
        if self.size == 1:
            return value
        shared = torch.tensor([value], dtype=torch.float64)
        distributed.broadcast(shared, 0)
        return float(shared)

    def _from_first(self, data: bytes) -> bytes:
        """As bytes in a tensor, since torch's own way with objects is to pickle them."""
        if not (size := int(self.agreed(len(data)))):
            return b""
        buffer = bytearray(size if self.rank else data)
        distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
        return bytes(buffer)
