"""Embeddings of images and of class names in one space, from a SigLIP model."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fsl_helpers.encoders.hub import hide_loading_progress
from fsl_helpers.encoders.vision import embed_pixels
from fsl_helpers.errors import UserError
from fsl_helpers.utils.devices import uses_bfloat16

PROMPT = "this is a photo of {}."  # the template of the model's documentation
_TEXT_BATCH_SIZE = 16


def read_siglip_image_size(directory: Path) -> int:
    """Return the input size in pixels of the model in `directory`, or 0 if it is not SigLIP."""
    try:
        config = json.loads((directory / "config.json").read_text("utf-8"))
    except ValueError as error:
        raise UserError(f"{directory / 'config.json'} is not valid JSON ({error}).") from error
    # Fixed-resolution SigLIP 2 has this type too. The file omits values that are the defaults.
    if config.get("model_type") != "siglip":
        return 0
    return config.get("vision_config", {}).get("image_size", 224)


class SiglipEncoder:
    """The image and text towers of a SigLIP model, which is loaded on first use.

    Args:
        directory: Contains config.json, model.safetensors and the tokenizer's files.
        device: Where the model runs.
    """

    def __init__(self, directory: Path, device: torch.device) -> None:
        self._directory, self._device = directory, device
        self._dtype = torch.bfloat16 if uses_bfloat16(device) else torch.float32

    @cached_property
    def _model(self) -> Any:
        from transformers import SiglipModel

        return self._load(SiglipModel, dtype=self._dtype, use_safetensors=True).to(self._device)

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return self._load(AutoTokenizer, trust_remote_code=False)

    def _load(self, loader: Any, **options: Any) -> Any:
        try:
            with hide_loading_progress():
                return loader.from_pretrained(self._directory, local_files_only=True, **options)
        except Exception as error:  # The exception type depends on the file.
            raise UserError(f"Cannot load {self._directory} as SigLIP ({error!r}).") from error

    def embed(self, images: np.ndarray) -> np.ndarray:
        """uint8 (n, image_size, image_size, 3) -> float32 (n, dim)."""
        model = self._model
        return embed_pixels(
            lambda pixels: model.get_image_features(pixels.to(self._dtype)).pooler_output,
            images,
            self._device,
            mean=(0.5, 0.5, 0.5),
            std=(0.5, 0.5, 0.5),
        )

    def embed_names(self, names: Sequence[str]) -> np.ndarray:
        """Return float32 (len(names), dim): the embedding of PROMPT with each of `names`."""
        model, features = self._model, []
        # The model was trained on lower-case texts, and pools the last of its padded positions.
        length = model.config.text_config.max_position_embeddings
        for batch in batched(names, _TEXT_BATCH_SIZE, strict=False):
            token_ids = self._tokenizer(
                [PROMPT.format(name).lower() for name in batch],
                padding="max_length",
                max_length=length,
                truncation=True,
                return_tensors="pt",
            )["input_ids"]
            with torch.inference_mode():
                features.append(model.get_text_features(token_ids.to(self._device)).pooler_output)
        return torch.cat(features).float().cpu().numpy()
