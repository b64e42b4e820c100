"""A small assignment that imports nothing, and lesson 00 reduced to its exercises."""

from copy import deepcopy

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from fsl_helpers.course.notebooks import find_lessons, get_tags, read_notebook

_CELLS = {
    "scale": (["locked"], "SCALE = 10"),
    "setup-check": (
        ["check", "points:0"],
        "assert SCALE\n### BEGIN HIDDEN TESTS\nSECRET_INPUT = 7\n### END HIDDEN TESTS",
    ),
    "scale-up": (
        ["exercise"],
        "def scale_up(x):\n    ### BEGIN SOLUTION\n    return SCALE * x\n    ### END SOLUTION",
    ),
    "scale-up-check": (
        ["check", "points:2"],
        "assert scale_up(1) == 10\n### BEGIN HIDDEN TESTS\n"
        "assert scale_up(SECRET_INPUT) == 70, '<b>Größe</b>; is wrong'\n### END HIDDEN TESTS",
    ),
    "box": (
        ["exercise"],
        "class Box:\n    def count(self):\n        ### BEGIN SOLUTION\n        return 3\n"
        "        ### END SOLUTION",
    ),
    "box-check": (["check", "points:3"], "Box().count()"),  # The result is the partial credit.
    "negate": (
        ["exercise"],
        "def negate(x):\n    ### BEGIN SOLUTION\n    return -x\n    ### END SOLUTION",
    ),
    "negate-check": (
        ["check", "points:4"],
        "### BEGIN HIDDEN TESTS\nassert negate(SECRET_INPUT) == -7\n### END HIDDEN TESTS",
    ),
    "why": (["written", "points:5"], "### BEGIN SOLUTION\nThe model answer.\n### END SOLUTION"),
    "aside": (["answer"], "The instructor's answer."),
}


def make_toy_assignment():
    """Return the instructor's copy: checks of 2, 3 and 4 points, and 5 written points."""
    cells = []
    for cell_id, (tags, source) in _CELLS.items():
        make_cell = new_markdown_cell if tags[0] in ("written", "answer") else new_code_cell
        cells.append(make_cell(source, id=cell_id, metadata={"tags": list(tags)}))
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernelspec})


def make_short_lesson():
    """Return lesson 00 with only its setup, definitions, exercises and checks."""
    lesson = read_notebook(*find_lessons(["00"]))
    setup_index = next(
        index for index, cell in enumerate(lesson.cells) if "= Lesson(" in cell.source
    )
    lesson.cells = [
        cell
        for index, cell in enumerate(lesson.cells)
        if index <= setup_index
        or {"exercise", "check"} & set(get_tags(cell))
        or any(tag.startswith("source:") for tag in get_tags(cell))
    ]
    return lesson


def fill_in(student_edition, instructor_copy, **sources):
    """Return a submission with the solutions of `instructor_copy`, but for the cells `sources`.

    Each keyword is a cell id, with `_` for `-`. A value of None deletes the cell.
    """
    solutions = {
        cell.id: cell.source
        for cell in instructor_copy.cells
        if {"exercise", "written"} & set(get_tags(cell))
    }
    solutions |= {name.replace("_", "-"): source for name, source in sources.items()}
    submission = deepcopy(student_edition)
    submission.cells = [cell for cell in submission.cells if solutions.get(cell.id, "") is not None]
    for cell in submission.cells:
        cell.source = solutions.get(cell.id, cell.source)
    return submission
