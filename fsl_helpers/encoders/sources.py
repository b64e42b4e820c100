"""Read the items of a sequence or a torch Dataset, for `embed_items`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from fsl_helpers.data.user.items import Item
from fsl_helpers.encoders.embedding import MemoryImage
from fsl_helpers.errors import UserError


def iterate_examples(source: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each element of `source` with its label, which is "" unless the element is a pair."""
    if isinstance(source, Dataset) and not isinstance(source, IterableDataset):
        elements: Any = (source[index] for index in range(len(source)))  # type: ignore[arg-type]
    elif isinstance(source, Iterable) and not (
        isinstance(source, Mapping | set) or hasattr(source, "columns")
    ):
        elements = source
    else:
        raise UserError(
            "source must be a directory, the path of a table, a sequence of items or a torch "
            f"Dataset, not {type(source).__name__}. Of a data frame, pass one column."
        )
    # torchvision's data sets yield indices into `classes`.
    class_names = not getattr(source, "target_transform", None) and getattr(source, "classes", None)
    for element in elements:
        value, label, *_ = (
            (*element, "", "") if isinstance(element, tuple | list) else (element, "")
        )
        if isinstance(label, Tensor | np.ndarray | np.generic):
            label = label.tolist()
        if not isinstance(label, str | int | float | None):
            raise UserError(f"A label must be one text or number, not {label!r}.")
        is_index = isinstance(class_names, list) and isinstance(label, int)
        yield value, class_names[label] if is_index else label  # type: ignore[index]


def convert_to_item(value: Any, index: int, *, strings_are_paths: bool) -> Item:
    """Return the path, text or image `value`, which is at `index` in its source, as an Item."""
    location = f"source[{index}]"
    if isinstance(value, Path) or (isinstance(value, str) and strings_are_paths):
        return Item(str(value), str(value), path=Path(value).expanduser())
    if isinstance(value, str):
        return Item(value, location, error="" if value.strip() else "the text is empty")
    if isinstance(value, Tensor | np.ndarray):
        value = _convert_to_image(value, location)
    if not isinstance(value, Image.Image):
        raise UserError(f"{location} must be a path, a text or an image, not {value!r:.60}.")
    return MemoryImage(location, location, image=value)


def _convert_to_image(array: Tensor | np.ndarray, location: str) -> Image.Image:
    """A tensor has its channels first, and a NumPy array last."""
    if isinstance(array, Tensor):
        tensor = (
            array.detach().cpu().to(torch.float32 if array.is_floating_point() else array.dtype)
        )
        array = (tensor.permute(1, 2, 0) if tensor.ndim == 3 else tensor).numpy()
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype.kind == "f" and ((array >= 0) & (array <= 1)).all():
        array = (255 * array).round().astype(np.uint8)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise UserError(
            f"{location} must be an image of 1, 3 or 4 channels, in uint8 or in floats from 0 to "
            "1. The encoder normalizes it, so remove any Normalize transform, or pass an nn.Module."
        )
    return Image.fromarray(array)
