"""Trained weights as safetensors, a format that holds no code."""

import safetensors.torch
from torch import nn


def to_bytes(module: nn.Module) -> bytes:
    tensors = module.state_dict().items()
    return safetensors.torch.save({name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors})


def restore(module: nn.Module, weights: bytes) -> None:
    module.load_state_dict(safetensors.torch.load(weights))
