"""Layers over (batch, frames, channels) or (batch, frames, joints, channels). With the channels last, a pack's
convolutions are batched matrix products, where `nn.Conv1d` under vmap would be a far slower grouped convolution."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from skeletal.models.layers import linear


class BatchNorm(nn.BatchNorm1d):
    """Of the last axis."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).reshape(x.shape)


class FrameConv(nn.Conv1d):
    """Along the frames, which are padded with zeros so that only the stride shortens them."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1, bias: bool = True
    ) -> None:
        if kernel % 2 == 0:
            raise ValueError("its kernel must be odd")
        super().__init__(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=bias)

    def shifted(self, x: Tensor) -> Tensor:
        """As shifted slices and one matrix product."""
        frames, stride, reach = x.shape[1], self.stride[0], int(self.padding[0])
        padded = functional.pad(x, (0, 0) * (x.dim() - 2) + (reach, reach)) if reach else x
        taps = [padded[:, start : start + frames : stride] for start in range(0, 2 * reach + 1, self.dilation[0])]
        return linear(torch.cat(taps, -1) if reach else taps[0], self.weight.mT.flatten(1), self.bias)

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and x.dim() == 4 and self.padding[0]):
            return self.shifted(x)
        # A CPU's own convolution of many joints with few channels takes half as long.
        stride, padding, dilation = (self.stride[0], 1), (int(self.padding[0]), 0), (self.dilation[0], 1)
        y = functional.conv2d(x.permute(0, 3, 1, 2), self.weight[..., None], self.bias, stride, padding, dilation)
        return y.permute(0, 2, 3, 1)


def normed_conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(FrameConv(inputs, outputs, kernel, stride, bias=bias), BatchNorm(outputs))


def max_over_frames(x: Tensor, kernel: int, stride: int, padding: int = 0) -> Tensor:
    image = (x if x.dim() == 4 else x[:, :, None]).permute(0, 3, 1, 2)
    pooled = functional.max_pool2d(image, (kernel, 1), (stride, 1), (padding, 0)).permute(0, 2, 3, 1)
    return pooled if x.dim() == 4 else pooled[:, :, 0]
