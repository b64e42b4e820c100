"""The static site. test_browser.py opens it in Chromium."""

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from fsl_helpers.course.notebooks import PLOTLY_MIME_TYPE
from fsl_helpers.course.publishing.site import build_site
from fsl_helpers.evaluation.records import RECORD_MIME_TYPE
from fsl_helpers.viz.explorer import RESTART_NOTE


def test_markup_in_outputs_is_escaped():
    markup = "</script><script>alert(1)//"
    figure = {PLOTLY_MIME_TYPE: {"data": [{"type": "bar", "name": markup}], "layout": {}}}
    outputs = [new_output("display_data", figure), new_output("stream", text=markup)]
    notebook = new_notebook(cells=[new_code_cell(f"# {markup}", outputs=outputs)])
    assert b"<script>alert" not in build_site({"toy": notebook})["toy.html"]


def test_pages_link_to_adjacent_lessons():
    site = build_site(
        {name: new_notebook(cells=[new_markdown_cell(f"# {name}")]) for name in "abc"}
    )
    links = {
        name: [other for other in "abc" if f'href="{other}.html"'.encode() in site[f"{name}.html"]]
        for name in "abc"
    }
    assert links == {"a": ["b"], "b": ["a", "c"], "c": ["b"]}
    assert "assets/mathjax/MathJax.js" in site


def test_slides_follow_the_slideshow_metadata():
    slide_types = ["slide", "notes", "fragment", "skip", "subslide", "-"]
    cells = [
        new_markdown_cell(f"cell{index}", metadata={"slideshow": {"slide_type": slide_type}})
        for index, slide_type in enumerate(slide_types)
    ]
    page = build_site({"toy": new_notebook(cells=cells)})["toy.slides.html"]
    soup = BeautifulSoup(page, "html.parser")
    slides = [(slide.article.text.split(), slide.aside.text.split()) for slide in soup("section")]
    assert slides == [(["cell0", "cell2"], ["cell1"]), (["cell4", "cell5"], [])]
    assert soup.select_one(".fragment").text.strip() == "cell2"


def test_prose_above_a_heading_becomes_the_previous_notes():
    sources = ["# One", "Remark.\n\n## Two\n\nText.\n\n**Exercise 1.**"]
    page = build_site({"toy": new_notebook(cells=list(map(new_markdown_cell, sources)))})
    slides = BeautifulSoup(page["toy.slides.html"], "html.parser")("section")
    assert [slide.aside.text.strip() for slide in slides] == ["Remark.", "", ""]
    assert [slide.header and slide.header.text for slide in slides] == [None, None, "Two"]


def test_record_and_restart_note_are_omitted():
    bundles = [{RECORD_MIME_TYPE: {}, "text/plain": "3 numbers"}, {"text/plain": RESTART_NOTE}]
    outputs = [new_output("display_data", bundle) for bundle in bundles]
    notebook = new_notebook(cells=[new_code_cell("x", outputs=outputs)])
    assert b'class="output"' not in build_site({"toy": notebook})["toy.html"]


@pytest.mark.parametrize(
    ("source", "is_shown"),
    [
        ("# Record.\nfor x in y:\n    lesson.record_metric(x, 1)\nlesson.finish()", False),
        ("show_diagram('toy')", False),
        ("x = 1\nlesson.record_metric(x, 1)", True),
        ("if x:\n    lesson.finish()\nelse:\n    train()", True),
        ("%time x", True),
    ],
)
def test_bookkeeping_code_is_omitted(source, is_shown):
    cell = new_code_cell(source, outputs=[new_output("stream", text="its output")])
    page = build_site({"toy": new_notebook(cells=[cell])})["toy.html"]
    assert (b'class="highlight"' in page) == is_shown
    assert b"its output" in page
