"""The student wheel: the package and its data, with the student edition of each notebook.

It is assembled from the installed files, since an installed course has no pyproject.toml.
"""

import base64
import csv
import hashlib
import io
import re
from collections.abc import Iterator, Mapping
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from fsl_helpers.course.notebooks import (
    GLOSSARY,
    START_PAGE,
    list_assignments,
    list_lessons,
    read_notebook,
    serialize_notebook,
)
from fsl_helpers.course.publishing.student import make_student_edition
from fsl_helpers.utils.paths import BUNDLED_DATA_DIRECTORY, PROJECT_ROOT, RESULTS_DIRECTORY

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_INCOMPRESSIBLE_SUFFIXES = (".npz", ".safetensors", ".xz")
_WHEEL_METADATA = """\
Wheel-Version: 1.0
Generator: fewshot publish
Root-Is-Purelib: true
Tag: py3-none-any
"""


def _list_files(directory: Path, *excluded_suffixes: str) -> Iterator[Path]:
    """Yield the files at any depth of `directory`, except hidden ones and notebooks."""
    for path in sorted(directory.rglob("*")):
        parts = path.relative_to(directory).parts
        is_skipped = any(
            part.startswith(".") or part in ("__pycache__", "_bundled") for part in parts
        )
        # `fewshot run --out results` leaves executed notebooks, which hold the solutions.
        if path.is_file() and not is_skipped and path.suffix not in (".ipynb", *excluded_suffixes):
            yield path


def _collect_package_files(source: str | None) -> dict[str, bytes]:
    copied = [
        *_list_files(BUNDLED_DATA_DIRECTORY, ".py"),
        *_list_files(RESULTS_DIRECTORY),
        GLOSSARY,
        START_PAGE,
    ]
    bundled = {path: path.read_bytes() for path in copied}
    for path in (*list_lessons(), *list_assignments()):
        bundled[path] = serialize_notebook(make_student_edition(read_notebook(path), source))
    return {
        path.relative_to(_PACKAGE_DIRECTORY.parent).as_posix(): path.read_bytes()
        for path in _list_files(_PACKAGE_DIRECTORY)
    } | {
        f"fsl_helpers/_bundled/{path.relative_to(PROJECT_ROOT).as_posix()}": content
        for path, content in bundled.items()
    }


def _collect_dist_info(version: str) -> dict[str, bytes]:
    installed = distribution("fsl-helpers")
    names = ("METADATA", "entry_points.txt", "licenses/LICENSE")
    texts = {name: installed.read_text(name) or "" for name in names} | {"WHEEL": _WHEEL_METADATA}
    texts["METADATA"] = re.sub(
        r"^Version: .*", f"Version: {version}", texts["METADATA"], count=1, flags=re.MULTILINE
    )
    return {name: text.encode() for name, text in texts.items()}


def _format_record(files: Mapping[str, bytes], record_name: str) -> bytes:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        writer.writerow([name, f"sha256={digest}", len(content)])
    writer.writerow([record_name, "", ""])
    return stream.getvalue().encode()


def build_student_wheel(source: str | None = None) -> tuple[str, bytes]:
    """Return the filename and the content of a wheel that has no solutions or hidden tests.

    Its version has the local label `+student`, so pip prefers it to the full wheel of the same
    release. `source` is the URL from which a hosted notebook installs the course.
    """
    version = f"{distribution('fsl-helpers').version.partition('+')[0]}+student"
    dist_info = f"fsl_helpers-{version}.dist-info"
    files = _collect_package_files(source)
    files |= {f"{dist_info}/{name}": text for name, text in _collect_dist_info(version).items()}
    files[f"{dist_info}/RECORD"] = _format_record(files, f"{dist_info}/RECORD")
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            info = ZipInfo(name)  # Its default timestamp is constant, so the wheel is reproducible.
            info.external_attr = 0o100644 << 16  # a regular file, rw-r--r--
            is_stored = name.endswith(_INCOMPRESSIBLE_SUFFIXES)
            archive.writestr(info, content, ZIP_STORED if is_stored else ZIP_DEFLATED)
    return f"fsl_helpers-{version}-py3-none-any.whl", buffer.getvalue()
