"""Find the images in a directory, and read them as a viewer would show them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unicodedata import normalize

import numpy as np
from PIL import ExifTags, Image, ImageOps

from fsl_helpers.data.user.image_decoding import (
    HighDepthImage,
    convert_to_srgb,
    get_orientation,
    open_image,
    read_high_depth_image,
    remove_transparency,
)
from fsl_helpers.data.user.intensity import (
    IntensityRanges,
    IntensityStatistics,
    measure_intensity,
    pool_ranges,
    scale_to_uint8,
)
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.errors import UserError, format_list

MAX_FILE_BYTES = 200_000_000
LAYOUT = "Expected one directory for each class, as in photos/cat/1.jpg and photos/dog/2.png."

_SUFFIXES = {"jpg", "jpeg", "jpe", "jfif", "png", "gif", "bmp", "tif", "tiff", "webp", "avif"}
_SUFFIXES |= {"ppm", "pgm", "pbm", "heic", "heif", "hif"}
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "support", "query"}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
_MAX_MEASURED_PER_CLASS = 20  # high-depth images, which are decoded on every run


def is_image(path: Path) -> bool:
    """Whether `path` has the suffix of a supported image format."""
    return path.suffix[1:].lower() in _SUFFIXES


def _is_system_file(path: Path) -> bool:
    is_hidden = path.name.startswith("._") or (path.name.startswith(".") and not is_image(path))
    return is_hidden or path.name.lower() in _SYSTEM_FILES


def _walk_files(
    directory: Path, ancestors: frozenset[Path], ignored: list[tuple[str, str]]
) -> Iterator[Path]:
    """Yield every file below `directory`, sorted. Links are followed unless they form a cycle."""
    if (resolved := directory.resolve()) in ancestors:
        ignored.append((str(directory), "a link to a directory that contains it"))
        return
    for path in sorted(directory.iterdir()):
        if _is_system_file(path):
            if path.name[0] == "." and path.is_dir() and any(map(is_image, path.rglob("*"))):
                ignored.append((str(path), "a hidden directory"))
        elif path.is_dir():
            yield from _walk_files(path, ancestors | {resolved}, ignored)
        else:
            yield path


def _normalize_label(directory_name: str) -> str:
    """Remove differences that are invisible. macOS may store a name decomposed (NFD)."""
    return " ".join(normalize("NFC", directory_name).split()) or directory_name


def _check_class_directories(root: Path, items: list[Item]) -> None:
    names = {path.name for path in root.iterdir() if path.is_dir() and not _is_system_file(path)}
    if len(names) > 1 and {name.lower() for name in names} <= _SPLITS:
        raise UserError(
            f"{root} holds the splits {format_list(sorted(names))}, not classes. Give one split."
        )
    labels = set(map(_normalize_label, names))
    if empty := sorted(labels - {item.label for item in items}):
        raise UserError(f"In {root}, these classes have no images: {format_list(empty)}. {LAYOUT}")
    first_labels: dict[str, str] = {}
    for label in sorted(labels):
        folded = normalize("NFKC", label).casefold().replace(" ", "")
        # Merging would be wrong for an alphabet, whose classes include both "a" and "A".
        if (first := first_labels.setdefault(folded, label)) != label:
            raise UserError(
                f"In {root}, the directories {first!r} and {label!r} may or may not be one class. "
                "Merge them, or give them names that differ in more than case and spacing."
            )


def find_images(root: Path, *, labelled: bool) -> Collection:
    """List the images below `root`, without decoding them.

    If `labelled`, an image's label is the name of its top directory within `root`.
    """
    if root.is_file() and not labelled:
        return Collection("images", [Item(root.name, str(root), path=root)])
    if root.is_file():
        raise UserError(f"{root} is a single image. {LAYOUT}")
    items: list[Item] = []
    ignored: list[tuple[str, str]] = []
    for path in _walk_files(root, frozenset(), ignored):
        relative = path.relative_to(root)
        if not is_image(path):
            ignored.append((str(path), "not named as an image"))
        elif labelled and len(relative.parts) == 1:
            ignored.append((str(path), "not in a class directory"))
        else:
            label = _normalize_label(relative.parts[0]) if labelled else ""
            items.append(Item(relative.as_posix(), str(path), label, path))
    if not items:
        contents = f" It has only: {format_list(map(': '.join, ignored), 3)}." if ignored else ""
        if labelled:
            raise UserError(f"{root} has no directories of images. {LAYOUT}{contents}")
        raise UserError(f"{root} has no images, in it or in any directory below it.{contents}")
    if labelled:
        _check_class_directories(root, items)
    return Collection("images", items, ignored)


def check_file(path: Path) -> None:
    """Raise UserError unless `path` is a regular file of at most MAX_FILE_BYTES."""
    if not path.is_file():
        raise UserError("not a file, or a broken link")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"larger than the limit of {MAX_FILE_BYTES // 10**6} MB")


@contextmanager
def _wrap_decoder_errors() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Each decoder raises its own exceptions on damaged bytes.
        raise UserError(f"cannot be read ({error})") from error


def measure_intensity_ranges(collection: Collection) -> IntensityRanges:
    """Measure the ranges of the high-depth images in `collection`. Empty if it has none."""
    statistics: dict[str, list[IntensityStatistics]] = defaultdict(list)
    has_8_bit = False
    for item in collection.items:
        if not item.path or item.error or len(statistics[item.label]) >= _MAX_MEASURED_PER_CLASS:
            continue
        with suppress(UserError), _wrap_decoder_errors():  # read_image reports the same error.
            check_file(item.path)
            if image := read_high_depth_image(item.path):
                if measured := measure_intensity(image.samples):
                    statistics[item.label].append(measured)
            elif not has_8_bit:
                open_image(item.path).close()  # A file that is no image must not count.
                has_8_bit = True
    return pool_ranges(statistics.values(), match_8_bit=has_8_bit)


def _convert_to_8_bit(source: HighDepthImage, ranges: IntensityRanges) -> Image.Image:
    pixels = scale_to_uint8(source.samples, ranges)
    image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
    if source.alpha is not None:
        opacity = source.alpha * np.float32(255 / (source.alpha.max() or 1))
        image.putalpha(Image.fromarray(opacity.round().astype(np.uint8)))
    return image


def _render_image(
    image: Image.Image, image_size: int, orientation: int, icc_profile: bytes | None
) -> np.ndarray:
    is_gray = Image.getmodebase(image.mode) == "L"
    image = remove_transparency(image).resize(
        (image_size, image_size), Image.Resampling.BICUBIC, reducing_gap=3
    )
    image = convert_to_srgb(image.convert("L") if is_gray else image, icc_profile)
    # exif_transpose serialises the remaining tags, which fails if one of them is malformed.
    image.info.clear()
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def read_image(
    path: Path, image_size: int, intensity_ranges: IntensityRanges | None = None
) -> np.ndarray:
    """Read the whole image at `path`, upright, opaque and in sRGB.

    Args:
        path: The image file.
        image_size: The height and width of the result, in pixels.
        intensity_ranges: For a high-depth image. By default, it is scaled to its own range.

    Returns:
        uint8 (image_size, image_size, 3).

    Raises:
        UserError: If the file cannot be decoded.
    """
    with _wrap_decoder_errors():
        if source := read_high_depth_image(path):
            image = _convert_to_8_bit(source, intensity_ranges or {})
            return _render_image(image, image_size, source.orientation, source.icc_profile)
        with open_image(path) as image:
            # JPEG and HEIF can decode at a reduced size.
            image.draft(None, (2 * image_size, 2 * image_size))
            image.load()  # This applies and removes the orientation of a TIFF.
            return _render_image(
                image, image_size, get_orientation(image), image.info.get("icc_profile")
            )


def render_image(
    image: Image.Image, image_size: int, intensity_ranges: IntensityRanges | None = None
) -> np.ndarray:
    """As `read_image`, for an `image` in memory, which is not modified."""
    with _wrap_decoder_errors():
        image.load()
        orientation, icc_profile = get_orientation(image), image.info.get("icc_profile")
        if Image.getmodetype(image.mode) != "L":  # more than 8 bits a sample
            source = HighDepthImage(np.asarray(image)[:, :, None])
            image = _convert_to_8_bit(source, intensity_ranges or {})
        return _render_image(image, image_size, orientation, icc_profile)
