"""The viewpoint paper's Transformer: a pre-norm encoder over frames, with learned positions and a mean over time."""

from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from skeletal import kernels
from skeletal.models.base import Classifier, DropoutRate, Shape
from skeletal.models.layers import Dropout, Linear
from skeletal.parts.parameters import size

Width = Annotated[int, size("Of a token.")]
Layers = Annotated[int, size("Blocks of attention and an MLP.")]
Heads = Annotated[int, size("Attention heads.")]
MlpRatio = Annotated[int, size("The width of an MLP, as a multiple of `width`.")]


class Block(nn.Module):
    """Self-attention and an MLP over (batch, frames, width), each behind a layer norm and around a residual."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"a width of {width} does not divide into {heads} heads")
        self.heads = heads
        # The fused kernel takes the parameters in this order.
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = Linear(width, 3 * width)
        self.project = Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.widen = Linear(width, hidden)
        self.narrow = Linear(hidden, width)
        self.dropout = Dropout(dropout)

    def _split(self, qkv: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values, each (batch, heads, frames, width / heads)."""
        return tuple(part.transpose(1, 2) for part in qkv.unflatten(-1, (3, self.heads, -1)).unbind(2))

    @staticmethod
    def _weights(queries: Tensor, keys: Tensor) -> Tensor:
        return (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1)

    def attention_maps(self, x: Tensor) -> Tensor:
        """(batch, heads, frames, frames): how much each frame attends to each other."""
        queries, keys, _ = self._split(self.qkv(self.attention_norm(x)))
        return self._weights(queries, keys)

    def _attend(self, qkv: Tensor) -> Tensor:
        if kernels.has_attention(qkv, qkv.shape[1], qkv.shape[2] // 3 // self.heads):
            from skeletal.kernels.attention import attention

            return attention(qkv, self.heads)
        if kernels.has_cpu_attention(qkv, qkv.shape[2] // 3 // self.heads):
            from skeletal.kernels import cpu_attention

            return cpu_attention.attention(qkv, self.heads)
        queries, keys, values = self._split(qkv)
        return (self._weights(queries, keys) @ values).transpose(1, 2).flatten(2)

    def forward(self, x: Tensor) -> Tensor:
        if not self.dropout.active and kernels.has_block(x, self.heads, self.widen.out_features):
            from skeletal.kernels.block import block

            return block(x, list(self.parameters()), self.heads)
        x = x + self.dropout(self.project(self._attend(self.qkv(self.attention_norm(x)))))
        return x + self.dropout(self.narrow(functional.gelu(self.widen(self.mlp_norm(x)))))


class Transformer(Classifier):
    """The viewpoint paper's Transformer over frames."""

    def __init__(
        self,
        shape: Shape,
        dropout: DropoutRate = 0,
        width: Width = 64,
        layers: Layers = 4,
        heads: Heads = 4,
        mlp_ratio: MlpRatio = 4,
    ) -> None:
        super().__init__()
        self.embedding = Linear(shape.inputs, width)
        self.positions = nn.Parameter(0.02 * torch.randn(shape.frames, width))
        self.blocks = nn.Sequential(*(Block(width, heads, mlp_ratio * width, dropout) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.head = Linear(width, shape.classes)

    def embed(self, windows: Tensor) -> Tensor:
        return self.embedding(windows.flatten(2)) + self.positions

    def frame_features(self, windows: Tensor) -> Tensor:
        return self.norm(self.blocks(self.embed(windows)))

    def features(self, windows: Tensor) -> Tensor:
        return self.frame_features(windows).mean(1)
