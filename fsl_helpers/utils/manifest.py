"""Write generated files, without overwriting one that has since been edited."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from fsl_helpers.errors import UserError, format_list
from fsl_helpers.utils.files import write_atomically, write_text


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_digests(manifest: Path) -> set[str]:
    return set(manifest.read_text(encoding="utf-8").split()) if manifest.exists() else set()


def check_unedited(names: Iterable[str], manifest: Path) -> None:
    """Raise `UserError` if one of the files `names` exists, and `manifest` lacks its digest.

    `names` are relative to the directory of `manifest`.
    """
    directory, digests = manifest.parent, _read_digests(manifest)
    edited = [
        name
        for name in names
        if (directory / name).exists()
        and _compute_digest((directory / name).read_bytes()) not in digests
    ]
    if edited:
        raise UserError(
            f"This would overwrite what has been edited in {directory.absolute()}, or was not "
            f"written by this command: {format_list(edited)}. Move that, or choose another --out."
        )


def find_changed_files(files: Mapping[str, bytes], manifest: Path) -> list[str]:
    """Return the names of the `files` that need writing. An edited one is a `UserError`."""
    paths = {name: manifest.parent / name for name in files}
    changed = [
        name
        for name, path in paths.items()
        if not path.exists() or path.read_bytes() != files[name]
    ]
    check_unedited(changed, manifest)
    return changed


def write_generated_files(files: Mapping[str, bytes], manifest: Path) -> None:
    """Write `files` beside `manifest`, which records their digests.

    Nothing is written if that would overwrite an edited file.
    """
    changed = find_changed_files(files, manifest)
    # The manifest is written first, so that no file appears edited after an interruption.
    digests = _read_digests(manifest) | set(map(_compute_digest, files.values()))
    write_text(manifest, "\n".join(sorted(digests)) + "\n")
    for name in changed:
        with write_atomically(manifest.parent / name) as temporary_path:
            temporary_path.write_bytes(files[name])
