"""Render the parts of a cell as HTML, for the site's pages and slides."""

import html
import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from bs4 import BeautifulSoup
from nbconvert.filters.markdown_mistune import markdown2html_mistune
from nbformat import NotebookNode
from plotly.io.json import to_json_plotly
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from fsl_helpers.course.diagrams import format_svg_image
from fsl_helpers.course.notebooks import PLOTLY_MIME_TYPE
from fsl_helpers.evaluation.records import RECORD_MIME_TYPE
from fsl_helpers.viz.explorer import RESTART_NOTE
from fsl_helpers.viz.theme import PLOT_CONFIG

_EXPLORER_NOTE = '<p class="note">This is the first view. The controls are in the notebook.</p>'


def render_markdown(markdown: str, page_names: Collection[str]) -> str:
    """Convert `markdown` to HTML. A relative link targets one of `page_names`, or is removed."""
    soup = BeautifulSoup(markdown2html_mistune(markdown), "html.parser")
    for link in soup.select("a[href]"):
        target = urlsplit(str(link["href"]))
        if target.scheme or not target.path:
            continue
        name = Path(unquote(target.path)).stem
        if name in page_names:
            link["href"] = target._replace(path=f"{quote(name)}.html").geturl()
        else:
            link.unwrap()
    return str(soup)


def render_code(source: str) -> str:
    """Highlight the Python `source`."""
    return highlight(source, PythonLexer(), HtmlFormatter())


def render_outputs(cell: NotebookNode) -> list[str]:
    """Return one element for each output of the code `cell`, and a note if it has an explorer."""
    elements = [
        f'<div class="output">{_render_output(output)}</div>'
        for output in cell.outputs
        if not _needs_kernel(output)
    ]
    has_explorer = re.search(r"^show_explorer\(", cell.source, re.MULTILINE)
    return [*elements, _EXPLORER_NOTE] if has_explorer else elements


def _needs_kernel(output: NotebookNode) -> bool:
    """Return whether `output` is of use only to someone who runs the notebook."""
    data = output.get("data", {})
    return RECORD_MIME_TYPE in data or data.get("text/plain") == RESTART_NOTE


def _render_output(output: NotebookNode) -> str:
    data = output.get("data", {})
    if PLOTLY_MIME_TYPE in data:
        figure = to_json_plotly(data[PLOTLY_MIME_TYPE] | {"config": PLOT_CONFIG})  # escapes "<"
        return f'<figure><script type="application/json">{figure}</script></figure>'
    if "image/svg+xml" in data:
        return format_svg_image(data["image/svg+xml"], data.get("text/plain") or "A diagram")
    if "text/html" in data:
        # Prevent a line break between a number and its interval.
        return re.sub(r"(?<=\d) ([±→]) ", r"&nbsp;\1&nbsp;", data["text/html"])
    if "image/png" in data:
        return f'<img alt="A figure" src="data:image/png;base64,{html.escape(data["image/png"])}">'
    return f"<pre>{html.escape(output.get('text') or data.get('text/plain', ''))}</pre>"
