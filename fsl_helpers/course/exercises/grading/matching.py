"""Match a submission with the instructor's copy, whose checks replace the submitted ones."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from nbgrader.utils import is_grade, is_locked, is_solution

from fsl_helpers.course.notebooks import (
    get_defined_names,
    get_tagged_sources,
    get_tags,
    is_student_edition,
    read_for_copy,
)
from fsl_helpers.course.parameters import PARAMETERS_CELL_PATTERN, get_defaults, parse_parameters
from fsl_helpers.course.publishing.metadata import update_nbgrader_metadata
from fsl_helpers.course.publishing.student import make_student_edition
from fsl_helpers.errors import UserError

# The checks are imported again, in case the submission patched or shadowed them.
_RELOAD_CHECKS_SOURCE = """\
import sys as _sys
for _name in [*_sys.modules]:
    if _name.startswith("fsl_helpers.course.exercises"):
        del _sys.modules[_name]
from fsl_helpers.course.exercises.checking import check_answer
"""


def get_grade_id(cell: NotebookNode) -> str | None:
    """Return the nbgrader id of `cell`, or else its cell id."""
    return cell.metadata.get("nbgrader", {}).get("grade_id") or cell.get("id")


def is_check(cell: NotebookNode) -> bool:
    """Return whether `cell` is marked automatically."""
    return is_grade(cell) and not is_solution(cell)


@dataclass(frozen=True)
class Reference:
    """The instructor's copy of a lesson or an assignment."""

    name: str
    notebook: NotebookNode

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the notebook at `path`. A student edition is a `UserError`."""
        notebook = read_for_copy(path)
        if is_student_edition(notebook):
            raise UserError(
                f"{path} is a student edition, which has no hidden tests. Pass the instructor's "
                "edition with --instructor, or install the full course."
            )
        update_nbgrader_metadata(notebook)
        return cls(path.stem, notebook)

    @cached_property
    def blank_sources(self) -> dict[str | None, str]:
        """The source of each cell in the student edition, by its id."""
        return {
            get_grade_id(cell): cell.source for cell in make_student_edition(self.notebook).cells
        }


def identify_reference(submission: NotebookNode, references: Sequence[Reference]) -> Reference:
    """Identify `submission` by its content, because students and course platforms rename files."""
    code = "\n".join(cell.source for cell in submission.cells if cell.cell_type == "code")
    names = {*get_defined_names(code), *re.findall(r"\bLesson\(.(\w+)", code)}
    grade_ids = set(map(get_grade_id, submission.cells))

    def count_matches(reference: Reference) -> int:
        cells = reference.notebook.cells
        exercises = "\n".join(cell.source for cell in cells if is_solution(cell))
        name_count = len(names & {reference.name, *get_defined_names(exercises)})
        # Notebooks share some ids, so ids only rank the candidates that match a name.
        id_count = len(grade_ids & {get_grade_id(cell) for cell in cells if is_check(cell)})
        return name_count and name_count + id_count

    counts = list(map(count_matches, references))
    if not any(counts):
        raise UserError("It has the exercises of no lesson or assignment.")
    best = [references[index] for index, count in enumerate(counts) if count == max(counts)]
    if len(best) > 1:
        raise UserError(f"It could be {best[0].name} or {best[1].name}. Submit one in each file.")
    return best[0]


def _locate_cell(
    cell: NotebookNode, blank_source: str, submitted: Sequence[NotebookNode]
) -> int | None:
    """Return the index of the submitted version of the reference's `cell`, if there is one.

    Text that is pasted into a new cell has no id, so the source is the fallback.
    """
    grade_ids = list(map(get_grade_id, submitted))
    sources = [other.source.strip() for other in submitted]
    for keys, key in ((grade_ids, get_grade_id(cell)), (sources, blank_source.strip())):
        if key and key in keys:
            return len(keys) - 1 - keys[::-1].index(key)  # As in nbgrader, the last one counts.
    names = set(get_defined_names(cell.source)) if is_solution(cell) else set()
    return next(
        (
            index
            for index, source in enumerate(sources)
            if names & set(get_defined_names(source)) and "raise NotImplementedError" not in source
        ),
        None,
    )


def assemble_cells(submission: NotebookNode, reference: Reference) -> list[NotebookNode]:
    """Return the code cells to execute, up to the last check.

    They are the submission's, with the reference's checks and locked cells restored. A missing
    one is inserted after its predecessor. Only the restored cells have nbgrader metadata.
    """
    submitted = [cell for cell in submission.cells if "injected-parameters" not in get_tags(cell)]
    replaced_indices: set[int] = set()
    additions: dict[int, list[NotebookNode]] = defaultdict(list)  # by the preceding cell's index
    position = -1
    for cell in reference.notebook.cells:
        if cell.cell_type != "code" or "answer" in get_tags(cell):
            continue
        index = _locate_cell(cell, reference.blank_sources[get_grade_id(cell)], submitted)
        position = position if index is None else index
        if is_locked(cell):
            if "check_answer(" in cell.source:
                additions[position].append(new_code_cell(_RELOAD_CHECKS_SOURCE))
            additions[position].append(cell)
            replaced_indices |= set() if index is None else {index}
    cells = list(additions[-1])
    for index, cell in enumerate(submitted):
        if cell.cell_type == "code" and index not in replaced_indices:
            cells.append(new_code_cell(cell.source))
            if PARAMETERS_CELL_PATTERN.search(cell.source):
                cells += _make_default_parameter_cells(reference)
        cells += additions[index]
    while cells and not is_check(cells[-1]):
        cells.pop()
    return cells


def _make_default_parameter_cells(reference: Reference) -> list[NotebookNode]:
    """The submission's own parameters might request long training, or the student's files."""
    return [
        new_code_cell(
            "\n".join(
                f"{name} = {value!r}"
                for name, value in get_defaults(parse_parameters(source)).items()
            )
        )
        for source in get_tagged_sources(reference.notebook, "parameters")
    ]
