"""Group a notebook's cells into slides, by their slideshow metadata. slides.js presents them."""

import html
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from bs4 import BeautifulSoup
from nbformat import NotebookNode

from fsl_helpers.course.publishing.html_cells import render_code, render_markdown, render_outputs
from fsl_helpers.course.publishing.metadata import derive_slide_type, is_listing

_PART_START_PATTERN = re.compile(r"(?=<h[123][ >]|<p><strong>Exercise)")


@dataclass
class _Slide:
    header: str  # the title of its section, if the slide has no heading
    elements: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def render(self) -> str:
        header = f"<header>{html.escape(self.header)}</header>" if self.header else ""
        content, notes = "\n".join(self.elements), "\n".join(self.notes)
        return f"<section><article>{header}{content}</article><aside>{notes}</aside></section>"


def _render_parts(cell: NotebookNode, page_names: Collection[str]) -> list[str]:
    """Return the HTML of `cell`, in parts that each need a slide: a heading, figure or question."""
    if cell.cell_type == "markdown":
        parts = _PART_START_PATTERN.split(render_markdown(cell.source, page_names))
        return [part for part in parts if part.strip()]
    if cell.cell_type != "code":
        return []
    outputs = render_outputs(cell)
    if is_listing(cell) or not outputs:
        return ["\n".join([render_code(cell.source), *outputs])]
    if '<div class="quiz ' in outputs[0]:
        questions = BeautifulSoup(outputs[0], "html.parser").select(".question")
        return [f'<div class="output quiz">{question}</div>' for question in questions]
    parts = []
    for output in outputs:
        if not parts or ("<figure>" in output and "<figure>" in parts[-1]):
            parts.append("")
        parts[-1] += output
    return parts


def _is_plain_prose(markup: str) -> bool:
    return markup.startswith("<p>") and "$$" not in markup and "<table" not in markup


def render_slides(notebook: NotebookNode, page_names: Collection[str]) -> str:
    """Return one `<section>` for each slide of `notebook`. Links may target `page_names`.

    A cell without slideshow metadata gets the type that `fewshot refresh` would give it.
    """
    slides: list[_Slide] = []
    section_title = ""
    for cell in notebook.cells:
        slide_type = cell.metadata.get("slideshow", {}).get("slide_type") or derive_slide_type(cell)
        if slide_type == "skip":
            continue
        parts = _render_parts(cell, page_names)
        for index, part in enumerate(parts):
            title = re.match(r"<h[12][ >].*?</h[12]>", part)
            if title:
                section_title = BeautifulSoup(title[0], "html.parser").text.removesuffix("¶")
            # The prose above a cell's first heading concludes the previous slide.
            is_conclusion = index == 0 and len(parts) > 1 and _is_plain_prose(part)
            part_type = "notes" if is_conclusion else slide_type
            if part_type in ("slide", "subslide") or not slides:
                slides.append(_Slide("" if title else section_title))
            if part_type == "notes":
                slides[-1].notes.append(part)
            elif part_type == "fragment":
                slides[-1].elements.append(f'<div class="fragment">{part}</div>')
            else:
                slides[-1].elements.append(part)
    return "\n".join(slide.render() for slide in slides)
