"""Read a table whose rows name image files, as Kaggle and Roboflow distribute data sets."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from fsl_helpers.data.user.image_files import is_image
from fsl_helpers.data.user.items import NO_IMAGE, NO_LABEL, Collection, Item
from fsl_helpers.data.user.tables import Columns, read_column_names, read_table
from fsl_helpers.errors import UserError, format_list

ROBOFLOW_TABLE = "_classes.csv"

# Both patterns apply to a column name in lower case, without separators.
_IMAGE_COLUMN = re.compile(
    r"(image|img|photo|picture)s?(file)?(name|path|id)?|(file|f)name|filepath|id(code)?"
)
_GENERIC_COLUMN = re.compile(r"file(id)?|path|name")
_SAMPLE_ROW_COUNT = 1000
_MAX_SEARCH_DEPTH = 3  # directories below the table
_ONE_HOT_VALUES = {"0": 0, "0.0": 0, "false": 0, "": 0, "1": 1, "1.0": 1, "true": 1}

type Matches = dict[Path, list[Path]]  # base directory -> the files that one cell names in it


def _fold_name(name: str) -> str:
    return normalize("NFKC", name).casefold()


def _fold_column(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _index_images(root: Path) -> dict[str, list[Path]]:
    """Map each folded file name below `root`, with and without its suffix, to the image paths."""
    index = defaultdict(list)
    for directory, subdirectories, names in root.walk(follow_symlinks=True):
        is_deepest = len(directory.parts) - len(root.parts) >= _MAX_SEARCH_DEPTH
        subdirectories[:] = (
            [] if is_deepest else [name for name in subdirectories if name[0] != "."]
        )
        for path in filter(is_image, map(directory.joinpath, names)):
            index[_fold_name(path.name)].append(path)
            index[_fold_name(path.stem)].append(path)
    return index


def _match_cell(cell: str, root: Path, index: dict[str, list[Path]]) -> Matches:
    relative = PurePosixPath(cell.replace("\\", "/"))
    parents = [_fold_name(part) for part in relative.parent.parts]
    matches: Matches = defaultdict(list)
    for path in index.get(_fold_name(relative.name), []):
        if [_fold_name(part) for part in path.parts[-1 - len(parents) : -1]] == parents:
            matches[path.parents[len(parents)]].append(path)
    if not matches and is_image(root / relative) and (root / relative).is_file():
        matches[root].append(root / relative)  # absolute, above `root`, or below the index
    return matches


def _split_words(name: str) -> set[str]:
    synonyms = {"training": "train", "testing": "test", "submission": "test", "val": "valid"}
    words = set(re.findall(r"[^\W\d_]+", name.casefold().replace("validation", "valid")))
    return {synonyms.get(word, word) for word in words} - {"images", "labels", "data"}


def _choose_directories(table: Path, matches: list[Matches]) -> set[Path]:
    """Choose the base directories of the images. train/0.png and test/0.png may both exist."""
    root, table_words = table.parent, _split_words(table.stem)
    counts = Counter(directory for match in matches for directory in match)
    related = {
        directory
        for directory in counts
        if table_words & _split_words("/".join(directory.parts[len(root.parts) :]))
    }
    candidates = related or set(counts)
    if all(len(match.keys() & candidates) <= 1 for match in matches):
        return candidates
    max_count = max(counts[directory] for directory in candidates)
    best_directories = sorted(
        directory for directory in candidates if counts[directory] == max_count
    )
    for directory in (root / table.stem, root, root / "images"):
        if directory in best_directories:
            return {directory}
    if len(best_directories) > 1:
        raise UserError(
            f"The images that {table} names are in each of {format_list(best_directories)}. "
            "Move the table into the intended directory, or give it that directory's name."
        )
    return set(best_directories)


def _attach_path(item: Item, paths: list[Path]) -> Item:
    paths = [path for path in paths if path.name == PurePosixPath(item.name).name] or paths
    if len(paths) == 1:
        return replace(item, path=paths[0])
    if not item.name:
        return replace(item, error="the image name is empty")
    error = "several image files have this name" if paths else NO_IMAGE
    return replace(item, error=item.error or f"{error} ({item.name})")


def _is_majority(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def _resolve_images(texts: Collection, table: Path, column: str) -> Collection | None:
    """Return `texts` as images, or None if its cells are not image names."""
    cells = [item.name for item in texts.items if item.name]
    sample = cells[:_SAMPLE_ROW_COUNT]
    has_suffixes = _is_majority([is_image(Path(cell)) for cell in sample])
    are_identifiers = _is_majority([" " not in cell for cell in sample])
    has_image_header = bool(_IMAGE_COLUMN.fullmatch(_fold_column(column)))
    # Sentences may end in a file name, so they count as image names only if the files exist.
    are_short = _is_majority([cell.count(" ") < 3 for cell in sample])
    are_image_names = (has_suffixes and are_short) or (are_identifiers and has_image_header)
    if not (has_suffixes or (are_identifiers and _fold_column(column) != Columns.text)):
        return None
    index = _index_images(table.parent)
    matches = [_match_cell(item.name, table.parent, index) for item in texts.items]
    if not are_image_names and 2 * sum(map(bool, matches)) <= len(cells):
        return None
    directories = _choose_directories(table, matches)
    if not directories:
        raise UserError(
            f"{table} seems to name images ({format_list(map(repr, cells), 3)}), but none of "
            f"them is in {table.parent.absolute()} or up to {_MAX_SEARCH_DEPTH} directories "
            f"below it. Put them beside the table, or in {table.with_suffix('')}. "
            "URLs are not downloaded."
        )
    items = [
        _attach_path(item, [path for base in match.keys() & directories for path in match[base]])
        for item, match in zip(texts.items, matches, strict=True)
    ]
    notes = texts.notes
    if not directories <= {table.parent, table.with_suffix(""), table.parent / "images"}:
        notes = [
            *notes,
            f"the images of {table} were found in {format_list(sorted(directories), 3)}",
        ]
    return replace(texts, kind="images", items=items, notes=notes)


def _decode_one_hot(collection: Collection) -> Collection | None:
    """Label each item with the 0/1 column in which it has a 1. None if there are no two such."""
    flags = {}
    for index, name in enumerate(collection.other_columns):
        cells = [item.other_cells[index].strip().casefold() for item in collection.items]
        if any(cells) and set(cells) <= _ONE_HOT_VALUES.keys():
            flags[normalize("NFC", name.strip())] = [_ONE_HOT_VALUES[cell] for cell in cells]
    if len(flags) < 2:
        return None
    items = []
    for index, item in enumerate(collection.items):
        labels = [name for name, column in flags.items() if column[index]]
        if len(labels) == 1:
            items.append(replace(item, label=labels[0]))
        else:
            error = f"it has several labels ({format_list(labels)})" if labels else NO_LABEL
            items.append(replace(item, error=item.error or error))
    return replace(collection, items=items)


def _read_image_column(
    path: Path, columns: Columns, header: list[str], *, labelled: bool
) -> Collection | None:
    has_label_column = _fold_column(columns.label) in map(_fold_column, header)
    if labelled and not has_label_column and columns.label == Columns.label:
        one_hot = None
        with suppress(UserError):  # The last line raises the error that names both columns.
            one_hot = _decode_one_hot(read_table(path, columns, labelled=False))
        if one_hot and (images := _resolve_images(one_hot, path, columns.text)):
            return images
    return _resolve_images(read_table(path, columns, labelled=labelled), path, columns.text)


def _read_by_header(path: Path, columns: Columns, *, labelled: bool) -> Collection | None:
    """Read a table that lacks one of `columns`, if its header describes a table of images."""
    header = read_column_names(path, columns)
    if _fold_column(columns.text) in map(_fold_column, header):
        return _read_image_column(path, columns, header, labelled=labelled)
    names = [
        name
        for pattern in (_IMAGE_COLUMN, _GENERIC_COLUMN)
        for name in header
        if columns.text == Columns.text and pattern.fullmatch(_fold_column(name))
    ]
    errors = []
    # An id column often accompanies a better one, or belongs to a table of texts.
    for name in sorted(names, key=lambda name: _fold_column(name) == "id"):
        try:
            candidate = replace(columns, text=name)
            if images := _read_image_column(path, candidate, header, labelled=labelled):
                return images
        except UserError as error:
            if _fold_column(name) != "id" or len(header) <= (2 if labelled else 1):
                errors.append(error)
    if errors:
        raise errors[0]
    return None


def read_text_or_image_table(path: Path, columns: Columns, *, labelled: bool) -> Collection:
    """Read the table at `path` as images if its cells name image files, and otherwise as texts.

    Args:
        path: The table. Images are searched for in its directory and the directories below it.
        columns: If `columns.text` is the default and is not in the header, columns with
            conventional names (filename, image, path, id...) are tried.
        labelled: Whether to read labels, from `columns.label` or else from one-hot columns.
    """
    try:
        texts = read_table(path, columns, labelled=labelled)
    except UserError:
        if images := _read_by_header(path, columns, labelled=labelled):
            return images
        raise
    return _resolve_images(texts, path, columns.text) or texts
