"""MVCNN: every view sends all its maps, and p takes their element-wise maximum."""

from torch import Tensor

from mvmpi.nets.cnn2 import Cnn2
from mvmpi.nets.scheme import Layout, Scheme


class Max(Scheme):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.cnn2 = Cnn2(layout)

    def summarise(self, maps: Tensor) -> Tensor:
        return maps.flatten(1)

    def pool(self, summaries: Tensor) -> Tensor:
        return summaries.amax(dim=1)

    def classify(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return self.cnn2(self.pool(context).view_as(maps))
