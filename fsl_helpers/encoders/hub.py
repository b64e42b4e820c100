"""Find a pretrained model's files: in a directory, already downloaded, or on the model hub."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from fsl_helpers.errors import UserError

IMAGE_MODEL = "timm/vit_small_patch14_dinov2.lvd142m"
ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VISION_LANGUAGE_MODEL = "google/siglip2-base-patch16-224"
# A push to one of these repositories must not change the embeddings that users have saved.
REVISIONS = {
    IMAGE_MODEL: "4610ca143709d58a633b6397a74412c2c3842454",
    ENGLISH_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    VISION_LANGUAGE_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}

WEIGHTS = "model.safetensors"  # Other weight files are pickles, and are never fetched or read.
# Patterns for relative paths. A `*` matches `/` too, and so covers 1_Pooling/ and 2_Dense/.
_INCLUDED = [WEIGHTS, f"*/{WEIGHTS}", "*.json", "*vocab.*", "*merges.txt", "*.model", "*.jinja"]
_EXCLUDED = ["onnx/*", "openvino/*", "checkpoint-*", ".*"]


class ModelUnavailableError(UserError):
    """The model is in no directory, and the hub could not supply it."""


def get_model_directory(name: str, revision: str = "") -> Path:
    """Return the directory of the model `name`, which is a path or a repository on the hub.

    The network is used only if the model's files are not all in the hub's local cache.
    `revision` is a commit. By default it is the one in REVISIONS, or else the latest.
    """
    directory = Path(name).expanduser()
    if not directory.is_dir():
        directory = _download_model(name, revision or REVISIONS.get(name))
    if not ((directory / WEIGHTS).is_file() and (directory / "config.json").is_file()):
        raise UserError(f"Cannot load {name!r}: it needs config.json and {WEIGHTS}.")
    return directory


@contextmanager
def hide_loading_progress() -> Iterator[None]:
    """Hide transformers' "Loading weights" bar. Its own switch would also hide downloads."""
    from transformers.utils.logging import set_tqdm_hook

    previous_hook = set_tqdm_hook(
        lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        set_tqdm_hook(previous_hook)


def compute_model_digest(directory: Path) -> str:
    """Hash the weights, configuration and tokenizer in `directory` and its subdirectories."""
    digest = hashlib.sha256()
    for path in sorted(directory.rglob("*", recurse_symlinks=True)):
        name = path.relative_to(directory).as_posix()
        matches = partial(fnmatch, name)
        if path.is_file() and any(map(matches, _INCLUDED)) and not any(map(matches, _EXCLUDED)):
            with path.open("rb") as stream:
                digest.update(name.encode() + hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _download_model(name: str, revision: str | None) -> Path:
    from huggingface_hub import get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    download = partial(
        snapshot_download,
        name,
        revision=revision,
        allow_patterns=_INCLUDED,
        ignore_patterns=_EXCLUDED,
        max_workers=1,  # One file is nearly all of the bytes, so one connection is enough.
    )
    with suppress(OSError, ValueError, CachedRepoTreeNotFoundError):
        # Another program may have cached the transformer without its pooling configuration.
        # The client detects missing files only if it has the repository's file list.
        get_cached_repo_tree(name, revision=revision)
        return Path(download(local_files_only=True))
    try:
        directory = Path(download())  # Offline, this is whatever the cache has.
        if name.startswith("sentence-transformers/") and not (directory / "modules.json").exists():
            raise FileNotFoundError("the cached copy has no modules.json")
        return directory
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        raise ModelUnavailableError(
            f"{name!r} is not a directory, and downloading it from the model hub failed "
            f"({_describe_cause(error)})."
        ) from error


def _describe_cause(error: BaseException) -> str:
    """The client reports a timeout, a 503 and offline mode alike, as a missing local file."""
    from huggingface_hub.errors import HfHubHTTPError

    while error.__cause__ and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".:")
