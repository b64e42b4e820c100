"""Image embeddings from a pretrained timm model."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fsl_helpers.encoders.hub import get_model_directory
from fsl_helpers.errors import UserError
from fsl_helpers.utils.devices import use_full_float32, uses_bfloat16

_CPU_BATCH_PIXELS = 400_000  # Larger batches no longer fit in the processor's cache.


class TimmEncoder:
    """A model's pooled features.

    Args:
        directory: Contains timm's config.json and model.safetensors.
        image_size: The height and width of the images, in pixels.
        device: Where the model runs.
    """

    def __init__(self, directory: Path, image_size: int, device: torch.device) -> None:
        import timm  # Slow to import, and not needed when every embedding is cached.

        # timm reads a pickle only without model.safetensors, which get_model_directory requires.
        source = f"local-dir:{get_model_directory(str(directory))}"
        try:
            arguments = timm.models.resolve_model_input_args(source, {"img_size": image_size})
            model = timm.create_model(**arguments | {"pretrained": True, "num_classes": 0})
        except Exception as error:  # The exception type depends on the architecture.
            raise UserError(f"Cannot load {directory} as a timm model ({error!r}).") from error
        # Converting the weights once is faster than autocast, which converts at every layer.
        self._device = device
        self._dtype = torch.bfloat16 if uses_bfloat16(device) else torch.float32
        self._model = model.eval().to(device, self._dtype, memory_format=torch.channels_last)
        self._mean, self._std = (model.pretrained_cfg[key] for key in ("mean", "std"))

    def embed(self, images: np.ndarray) -> np.ndarray:
        """uint8 (n, image_size, image_size, 3) -> float32 (n, dim)."""
        return embed_pixels(
            lambda pixels: self._model(pixels.to(self._dtype)),
            images,
            self._device,
            mean=self._mean,
            std=self._std,
        )


@torch.inference_mode()
def embed_pixels(
    network: Callable[[Tensor], Tensor],
    images: np.ndarray,
    device: torch.device,
    mean: Sequence[float] = (0, 0, 0),
    std: Sequence[float] = (1, 1, 1),
) -> np.ndarray:
    """Apply `network` to batches of uint8 `images` (n, size, size, 3): float32 (n, dim).

    It receives (batch, 3, size, size), scaled to [0, 1] and then normalized by `mean` and `std`.
    """
    batch_size, features = len(images), []
    if device.type == "cpu":
        batch_size = max(1, _CPU_BATCH_PIXELS // images.shape[1] ** 2)
    offset, scale = (255 * torch.tensor(values, device=device) for values in (mean, std))
    with use_full_float32():
        for batch in torch.from_numpy(images).to(device).split(batch_size):
            features.append(network(((batch - offset) / scale).permute(0, 3, 1, 2)))
    return torch.cat(features).float().cpu().numpy()
