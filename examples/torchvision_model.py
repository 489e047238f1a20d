"""Loads holdfast's model.safetensors into torchvision's ResNet."""

import json

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torchvision.models import get_model
from torchvision.transforms import v2


def load(path: str) -> tuple[torch.nn.Module, list[str]]:
    """A network from uint8 pixels, as [batch, RGB, height, width], to logits; and the names of its classes."""
    metadata = safe_open(path, "pt").metadata()
    network = get_model(metadata.get("holdfast_backbone", "resnet18"))
    slots = network.state_dict(keep_vars=True)
    for name, tensor in load_file(path).items():
        slots[name].data = tensor  # unlike load_state_dict, this takes any width and any head
    if network.conv1.weight.shape[-1] == 3:  # the small stem
        network.conv1.stride, network.conv1.padding, network.maxpool = (1, 1), (1, 1), torch.nn.Identity()

    mean, std, classes = (json.loads(metadata[key]) for key in ("mean", "std", "classes"))
    return torch.nn.Sequential(v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std), network).eval(), classes
