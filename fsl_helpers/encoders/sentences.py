"""Sentence embeddings from a sentence-transformers model, on the model hub or in a directory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from tqdm import tqdm

from fsl_helpers.encoders.hub import WEIGHTS, get_model_directory, hide_loading_progress
from fsl_helpers.errors import UserError
from fsl_helpers.utils.devices import select_device, use_full_float32, uses_bfloat16

_FALLBACK_MAX_TOKENS = 512  # for a model that states no limit, such as a bare T5
_CPU_BATCH_TOKENS = 1024  # Larger batches no longer fit in the processor's cache.
_ACCELERATOR_BATCH_TOKENS = 16_384


class SentenceEncoder:
    """A model with its own length limit, pooling and Dense layers.

    Args:
        name: A directory, or a repository on the hub. A bare transformer is mean-pooled.
        device: "auto", or a torch device.
    """

    def __init__(self, name: str | Path, device: str | torch.device = "auto") -> None:
        directory, self.device = get_model_directory(str(name)), select_device(device)
        try:
            _reject_pickled_weights(directory)
            self._model = _load_model(directory, self.device)
        except Exception as error:  # The exception type depends on the architecture.
            cause = str(error).partition("\n")[0]
            raise UserError(f"Cannot load {name} as a sentence encoder. {cause}") from error

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32 (len(texts), dim), with rows of norm 1.

        A text of mostly unknown tokens gives zeros, since all such texts would be embedded alike.
        """
        vectors = np.zeros((len(texts), self._model.get_embedding_dimension()), np.float32)
        if not len(texts):
            return vectors
        tokenizer = self._model.tokenizer
        token_ids = tokenizer(list(texts), truncation=True)["input_ids"]
        lengths = np.array([len(ids) for ids in token_ids])
        unknown_counts = np.array([ids.count(tokenizer.unk_token_id) for ids in token_ids])
        word_counts = lengths - tokenizer.num_special_tokens_to_add()
        is_known = (2 * unknown_counts <= word_counts) & (lengths > 0)

        # encode() takes a batch size in texts, so each range of lengths gets its own.
        max_lengths = 2 ** np.ceil(np.log2(lengths.clip(min=1))).astype(int)
        batch_tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _ACCELERATOR_BATCH_TOKENS
        groups = np.unique(max_lengths[is_known]).tolist()
        for max_length in tqdm(groups, desc="Embedding", leave=False, delay=10):
            rows = np.flatnonzero(is_known & (max_lengths == max_length))
            with use_full_float32():
                embeddings = self._model.encode(
                    [texts[row] for row in rows.tolist()],
                    batch_size=max(1, batch_tokens // max_length),
                    convert_to_tensor=True,
                    show_progress_bar=False,
                )
            vectors[rows] = F.normalize(embeddings.float(), dim=1).cpu().numpy()
        return vectors


def _reject_pickled_weights(directory: Path) -> None:
    """`use_safetensors` covers only the transformer. A Dense layer would fall back to a pickle."""
    for path in directory.rglob("*.bin", recurse_symlinks=True):
        is_fallback = path.match("pytorch_model*") and not path.with_name(WEIGHTS).is_file()
        if is_fallback or path.name == "adapter_model.bin":
            raise ValueError(f"{path} is a pickle, which is never read. Convert it to {WEIGHTS}.")


def _load_model(directory: Path, device: torch.device) -> Any:
    from sentence_transformers import SentenceTransformer  # Slow to import, and rarely needed.
    from transformers import PreTrainedTokenizerBase
    from transformers.tokenization_utils_base import LARGE_INTEGER

    # Converting the weights once is faster than autocast, which converts at every layer.
    dtype = torch.bfloat16 if uses_bfloat16(device) else torch.float32
    with hide_loading_progress():
        model = SentenceTransformer(
            str(directory),
            device=str(device),
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"dtype": dtype, "use_safetensors": True},
        )
    tokenizer = model.tokenizer
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise ValueError("Its first module is not a text transformer.")
    # With its files missing, a tokenizer loads without an error, and has only special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("Its tokenizer has no vocabulary.")
    if tokenizer.model_max_length > LARGE_INTEGER:
        model.max_seq_length = _FALLBACK_MAX_TOKENS
    model.encode(["a", "a b"], show_progress_bar=False)  # Some errors occur only in a forward pass.
    return model
