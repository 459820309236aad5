"""AS-CAL's encoder (Rao et al. 2021): an LSTM, averaged over time."""

from typing import ClassVar

from torch import Tensor, nn

from skeletal.models.base import Network, Shape
from skeletal.models.lstm import Recurrent
from skeletal.settings import Value


class ContrastiveLSTM(Network):
    """`queue`, `momentum` and `temperature` belong to its contrastive loss."""

    revision = 1
    recipe: ClassVar[dict[str, Value]] = {
        "optimizer": "sgd", "lr": 0.01, "weight_decay": 1e-4, "batch_size": 32, "padding": "loop"
    }  # fmt: skip
    takes_dropout = False

    def __init__(
        self,
        shape: Shape,
        dropout: float,
        *,
        width: int = 256,
        layers: int = 2,
        queue: int = 16384,
        momentum: float = 0.999,
        temperature: float = 0.06,
    ) -> None:
        super().__init__()
        self.width, self.queue, self.momentum, self.temperature = width, queue, momentum, temperature
        self.layers = nn.ModuleList(Recurrent(width if k else shape.coordinates, width) for k in range(layers))

    def features(self, windows: Tensor) -> Tensor:
        x = windows.flatten(2)
        for layer in self.layers:
            assert isinstance(layer, Recurrent)
            x = layer.states(x)
        return x.float().mean(1)
