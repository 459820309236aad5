"""A model and a transform of one's own. Neither knows about skelopt."""

from typing import Any

from torch import Tensor, nn


class SmallNet(nn.Module):
    def __init__(self, joints: int, classes: int, dropout: float = 0.1, width: int = 32) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv1d(3 * joints, width, 5, padding=2),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Conv1d(width, width, 5, padding=2),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.head = nn.Linear(width, classes)

    def forward(self, windows: Tensor) -> Tensor:
        """From (batch, frames, joints, 3) to logits."""
        return self.head(self.body(windows.flatten(2).transpose(1, 2)).mean(2))


def resize(windows: Tensor, draws: Any) -> Tensor:
    """Each window grows or shrinks by up to a tenth."""
    return windows * (0.9 + 0.2 * draws.uniform(len(windows), 1, 1, 1))
