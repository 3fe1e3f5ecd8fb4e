"""The paper's control: `max` with a digest appended, so that CNN2 is as large as in `esafs`."""

from torch import Tensor

from mvmpi.nets.cnn2 import Cnn2
from mvmpi.nets.scheme import Layout, Scheme


class MaxDigest(Scheme):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.cnn2 = Cnn2(layout, digest=layout.backbone.maps)

    def summarise(self, maps: Tensor) -> Tensor:
        return maps.flatten(1)

    def classify(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        significance = context.mean(dim=1).view_as(maps).mean(dim=2)
        return self.cnn2(context.amax(dim=1).view_as(maps), significance)
