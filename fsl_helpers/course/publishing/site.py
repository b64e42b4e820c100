"""The static site. Every script and font is a local file, so it works offline from file://."""

import ast
import html
import re
from collections.abc import Collection, Iterator, Mapping
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from jinja2 import Template
from nbformat import NotebookNode
from plotly.offline import get_plotlyjs
from pygments.formatters import HtmlFormatter

from fsl_helpers.course.notebooks import GLOSSARY, get_tags, is_folded
from fsl_helpers.course.publishing.html_cells import render_code, render_markdown, render_outputs
from fsl_helpers.course.publishing.slides import render_slides
from fsl_helpers.course.publishing.student import remove_solutions

_RESOURCES = files(__package__)
_BOOKKEEPING_CALL_PATTERN = re.compile(r"lesson\.\w+|show_diagram|show_ledger|show_quiz")
_MATHJAX_PATTERNS = (
    "MathJax.js",
    "extensions/*.js",
    "extensions/TeX/*.js",
    "fonts/**/*.woff",
    "jax/element/**/*.js",
    "jax/input/TeX/*.js",
    "jax/output/HTML-CSS/**/*.js",
)


def build_site(lessons: Mapping[str, NotebookNode]) -> dict[str, bytes]:
    """Return the site's files by relative path, with a page and slides for each of `lessons`.

    Like the student edition, the site has no solutions.
    """
    lessons = {name: remove_solutions(notebook) for name, notebook in lessons.items()}
    headings = {name: _extract_heading(name, notebook) for name, notebook in lessons.items()}
    links = [(name, title) for name, (title, _) in headings.items()]
    page_names = [*lessons, GLOSSARY.stem]
    template = Template((_RESOURCES / "page.html").read_text(encoding="utf-8"), autoescape=True)
    glossary = render_markdown(GLOSSARY.read_text(encoding="utf-8"), page_names)
    pages = {
        "index": template.render(title="Learning from few labels", contents=headings),
        GLOSSARY.stem: template.render(title="Glossary", body=glossary),
    }
    for index, (name, title) in enumerate(links):
        pages[name] = template.render(
            title=title,
            body="\n".join(_render_cells(lessons[name], page_names)),
            plots=True,
            previous=links[max(0, index - 1) : index],
            following=links[index + 1 : index + 2],
            name=name,
        )
        pages[f"{name}.slides"] = template.render(
            title=title,
            body=render_slides(lessons[name], page_names),
            plots=True,
            slides=True,
            name=name,
        )
    return {f"{name}.html": page.encode() for name, page in pages.items()} | _collect_assets()


def _extract_heading(name: str, notebook: NotebookNode) -> tuple[str, str]:
    """Return a lesson's title, which defaults to `name`, and the bold question below it."""
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    match = re.search(r"^# (.+)(?:\s+\*\*(.+)\*\*)?", text, re.MULTILINE)
    return (match[1], match[2] or "") if match else (name, "")


def _render_cells(notebook: NotebookNode, page_names: Collection[str]) -> Iterator[str]:
    for cell in notebook.cells:
        if {"install", "check", "written"} & set(get_tags(cell)):  # of use only in the notebook
            continue
        if cell.cell_type == "markdown":
            yield render_markdown(cell.source, page_names)
        if cell.cell_type != "code":
            continue
        if not _is_bookkeeping(cell.source):
            code = render_code(cell.source)
            if is_folded(cell):
                label = html.escape(cell.source.partition("\n")[0].lstrip("# "))
                code = f"<details><summary>{label}</summary>{code}</details>"
            yield code
        yield from render_outputs(cell)


def _is_bookkeeping(source: str) -> bool:
    """Return whether `source` only records the run, or displays a diagram, ledger or quiz."""

    def is_bookkeeping_statement(statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(value=ast.Call(func=function)):
                return bool(_BOOKKEEPING_CALL_PATTERN.fullmatch(ast.unparse(function)))
            case ast.For() | ast.If():
                return all(map(is_bookkeeping_statement, statement.body + statement.orelse))
        return False

    try:
        statements = ast.parse(source).body
    except SyntaxError:  # such as an IPython magic
        return False
    return bool(statements) and all(map(is_bookkeeping_statement, statements))


def _collect_assets() -> dict[str, bytes]:
    css = (_RESOURCES / "site.css").read_text(encoding="utf-8")
    for scheme, style in (("light", "default"), ("dark", "github-dark")):
        rules = "\n".join(HtmlFormatter(style=style).get_token_style_defs(".highlight"))
        css += f"@media (prefers-color-scheme: {scheme}) {{\n{rules}\n}}\n"
    assets = {"assets/site.css": css.encode(), "assets/plotly.min.js": get_plotlyjs().encode()}
    for name in ("site.js", "slides.js", "slides.css"):
        assets[f"assets/{name}"] = (_RESOURCES / name).read_bytes()
    # Located without importing nbclassic, which would patch other modules.
    mathjax = Path(
        str(distribution("nbclassic").locate_file("nbclassic/static/components/MathJax"))
    )
    for path in (path for pattern in _MATHJAX_PATTERNS for path in mathjax.glob(pattern)):
        assets[f"assets/mathjax/{path.relative_to(mathjax).as_posix()}"] = path.read_bytes()
    return assets
