"""What a scheme is: a few pure stages, and the name of the protocol that joins them.

In every stage the first axis is the batch. `maps` is one view's (B, N, m). `summaries` is
(B, K, S), for any number K of views, with p's own first.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from mvmpi.model import Backbone, Sizes

SMOOTHING = 0.1
TEMPERATURE = 0.2


@dataclass(frozen=True)
class Layout:
    backbone: Backbone
    classes: int
    sizes: Sizes


class Scheme(nn.Module):
    protocol: ClassVar[str] = "gather"
    runs_on: ClassVar[str | None] = None  # another scheme, whose weights this one uses
    summary_bits: int | None = None  # 4, 8 or 16, if summaries are whole numbers below 2**bits
    effort = 1  # multiplies the steps of training

    def __init__(self, layout: Layout) -> None:
        super().__init__()

    def summarise(self, maps: Tensor) -> Tensor:
        """Give the (B, S) values that a view sends to p."""
        raise NotImplementedError

    def classify(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor | None]:
        """Give logits and a descriptor, from `inputs_of_cnn2`."""
        raise NotImplementedError

    def inputs_of_cnn2(self, views: Tensor, summaries: Tensor) -> tuple[Tensor, Tensor]:
        """Give what the protocol brings together: here p's own maps, and all summaries."""
        return views[:, 0], summaries

    def summarise_each(self, views: Tensor) -> Tensor:
        return self.summarise(views.flatten(0, 1)).unflatten(0, views.shape[:2])

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor | None]:
        """Classify (B, K, N, m) maps."""
        return self.classify(*self.inputs_of_cnn2(views, self.summarise_each(views)))

    def loss(self, views: Tensor, labels: Tensor) -> Tensor:
        logits, descriptors = self(views)
        return answer_loss(logits, descriptors, labels)


class Deciding(Scheme):
    """A scheme in which p chooses among the views before CNN2 runs."""

    def decide(self, summaries: Tensor, favour: Tensor) -> tuple[Tensor, Tensor]:
        """Give the views chosen, and a (B, D) digest. `favour` is --boost for p, else 1."""
        raise NotImplementedError

    def inputs_of_cnn2(self, views: Tensor, summaries: Tensor) -> tuple[Tensor, Tensor]:
        """Give the chosen maps and the digest. A choice is (B, N) views, or (B,) for all maps."""
        chosen, digest = self.decide(summaries, summaries.new_ones(summaries.shape[1]))
        index = chosen.view(len(views), 1, -1, 1).expand(-1, -1, *views.shape[2:])
        return views.gather(1, index)[:, 0], digest


def classification_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Judge (B, classes) logits, or (B, K, classes) logits of single views."""
    if logits.ndim == 3:
        logits, labels = logits.flatten(0, 1), labels.repeat_interleave(logits.shape[1])
    return functional.cross_entropy(logits.float(), labels, label_smoothing=SMOOTHING)


def answer_loss(logits: Tensor, descriptors: Tensor | None, labels: Tensor) -> Tensor:
    """Also draw each descriptor towards the batch's others of its class, for retrieval."""
    loss = classification_loss(logits, labels)
    if descriptors is None:
        return loss
    unit = functional.normalize(descriptors)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    closeness = (unit @ unit.T / TEMPERATURE).masked_fill(itself, -1e4).log_softmax(dim=1)
    return loss - mean_where(closeness, (labels[:, None] == labels) & ~itself).mean()


def others_than(chosen: Tensor, summaries: Tensor) -> Tensor:
    """Mark the (B, K, ...) entries of views that were not chosen."""
    views = torch.arange(summaries.shape[1], device=summaries.device)
    return views[None, :, None] != chosen.view(len(summaries), 1, -1)


def mean_where(values: Tensor, marked: Tensor) -> Tensor:
    """Average the marked views; zeros if there is none."""
    return (values * marked).sum(dim=1) / marked.sum(dim=1).clamp(min=1)
