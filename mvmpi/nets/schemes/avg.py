"""As `max`, with the element-wise mean."""

from torch import Tensor

from mvmpi.nets.schemes.max import Max


class Avg(Max):
    def pool(self, summaries: Tensor) -> Tensor:
        return summaries.mean(dim=1)
