"""Search published text for the course's solutions, hidden tests and answers."""

import re
from functools import cache

from fsl_helpers.course.notebooks import find_notebooks, get_tags, read_notebook

_REGION_PATTERN = re.compile(r"BEGIN (SOLUTION|HIDDEN TESTS)(.*?)[# ]*END \1", re.DOTALL)
_MIN_BLOCK_LENGTH = 30  # A shorter one, such as `return self.classifier(x)`, occurs by chance.


@cache
def list_private_blocks():
    """Return (cell id, text without whitespace) for each block that students must not get."""
    blocks = []
    for path in find_notebooks(None):
        for cell in read_notebook(path).cells:
            texts = [match[2] for match in _REGION_PATTERN.finditer(cell.source)]
            texts += [cell.source] if "answer" in get_tags(cell) else []
            blocks += [(f"{path.stem}#{cell.id}", "".join(text.split())) for text in texts]
    return [(cell_id, text) for cell_id, text in blocks if len(text) >= _MIN_BLOCK_LENGTH]


def find_private_blocks(texts):
    """Return (name, cell id) for each private block that occurs in `texts`, a dict by name."""
    compact_texts = {name: "".join(text.split()) for name, text in texts.items()}
    return [
        (name, cell_id)
        for cell_id, block in list_private_blocks()
        for name, text in compact_texts.items()
        if block in text
    ]
