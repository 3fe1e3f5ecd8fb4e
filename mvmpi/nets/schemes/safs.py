"""Significance-aware feature selection: each map comes from the view where its mean is highest."""

from torch import Tensor

from mvmpi.nets.cnn2 import Cnn2
from mvmpi.nets.scheme import Deciding, Layout, mean_where, others_than


class Safs(Deciding):
    protocol = "select"
    uses_digest = False

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.cnn2 = Cnn2(layout, digest=layout.backbone.maps if self.uses_digest else 0)

    def summarise(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=2)

    def decide(self, summaries: Tensor, favour: Tensor) -> tuple[Tensor, Tensor]:
        winners = (summaries * favour[:, None]).argmax(dim=1)
        return winners, mean_where(summaries, others_than(winners, summaries))

    def classify(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return self.cnn2(maps, context)
