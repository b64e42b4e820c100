"""A user's own `nn.Module` as an encoder."""

import hashlib
import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fsl_helpers.data.encoder_spec import EncoderSpec
from fsl_helpers.data.user.items import Kind
from fsl_helpers.encoders.selection import Encoder
from fsl_helpers.encoders.vision import embed_pixels
from fsl_helpers.errors import UserError


def build_module_encoder(module: nn.Module, kind: Kind, image_size: int) -> Encoder:
    """Wrap `module`, which runs where its parameters are. Its embeddings are not cached.

    Args:
        module: Maps a batch to (batch, dim).
        kind: Images are float (batch, 3, image_size, image_size) in [0, 1], normalized if `module`
            has timm's `pretrained_cfg`. Texts are a list, given to `module.encode` if it exists.
        image_size: In pixels. If it is 0, images are tensors that need no preprocessing.
    """
    tensors = chain(module.parameters(), module.buffers())
    weight = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
    config = getattr(module, "pretrained_cfg", {})
    normalization = {key: config[key] for key in ("mean", "std") if key in config}

    def embed_tensors(batch: Tensor) -> Tensor:
        dtype = weight.dtype if batch.is_floating_point() else batch.dtype
        return _call_in_eval_mode(module, module, batch.to(weight.device, dtype).contiguous())

    def embed_texts(texts: Sequence[str]) -> np.ndarray:
        function = getattr(module, "encode", module)
        return _call_in_eval_mode(module, function, list(texts)).cpu().numpy()

    def embed_images(images: Any) -> np.ndarray:
        if image_size:
            return embed_pixels(embed_tensors, images, weight.device, **normalization)
        return embed_tensors(images).cpu().numpy()

    name = type(module).__name__
    spec = EncoderSpec(name, kind, _hash_module(module), image_size=image_size, is_module=True)
    if kind == "texts":
        return Encoder(
            name, embed_texts, None, outside_data=True, spec=spec, embed_names=embed_texts
        )
    return Encoder(name, embed_images, None, image_size, outside_data=True, spec=spec)


@torch.no_grad()
def _call_in_eval_mode(module: nn.Module, function: Callable[[Any], Any], batch: Any) -> Tensor:
    modes = {layer: layer.training for layer in module.modules()}
    try:
        module.eval()
        output = function(batch)
    finally:
        for layer, is_training in modes.items():
            layer.training = is_training
    if not isinstance(output, Tensor | np.ndarray) or output.shape[:1] != (len(batch),):
        actual = tuple(output.shape) if hasattr(output, "shape") else type(output).__name__
        raise UserError(
            f"The encoder must return a tensor of shape ({len(batch)}, dim) for a batch of "
            f"{len(batch)}, not {actual}."
        )
    return torch.as_tensor(output).reshape(len(batch), -1).float()


def _hash_module(module: nn.Module) -> str:
    """Hash the layers' descriptions, without memory addresses, and the weights."""
    digest = hashlib.sha256(re.sub(r"0x[0-9a-f]+", "", repr(module)).encode())
    for tensor in chain(module.parameters(), module.buffers()):
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
