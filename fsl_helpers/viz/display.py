"""Display computed sentences and tables, so that lessons have no hard-coded results."""

import html
from collections.abc import Iterable, Sequence

from IPython.display import display

from fsl_helpers.evaluation.statistics import Interval


def _escape_html(text: object) -> str:
    return html.escape(str(text))


def _display_html(markup: str, text: str) -> None:
    # The classes keep MathJax from reading dollar signs in a user's class names.
    block = f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
    display({"text/html": block, "text/plain": text}, raw=True)


def show_message(message: str) -> None:
    """Display `message` as a highlighted paragraph. HTML in it is escaped."""
    style = "border-left: 4px solid #0072B2; padding-left: 0.8em; margin: 0.3em 0"
    _display_html(f'<p style="{style}">{_escape_html(message)}</p>', message)


def show_details(summary: str, items: Iterable[str]) -> None:
    """Display `summary`, which unfolds to a list of `items`. HTML in both is escaped."""
    elements = "".join(f"<li>{_escape_html(item)}</li>" for item in items)
    markup = f"<details><summary>{_escape_html(summary)}</summary><ul>{elements}</ul></details>"
    _display_html(markup, summary)


def describe_difference(first: str, second: str, difference: Interval) -> str:
    """Describe the paired `difference` of the methods named `first` and `second`.

    The sentence states a direction only if the 95% confidence interval excludes zero.
    """
    if abs(difference.mean) <= difference.ci95:
        return f"{first} and {second} cannot be told apart ({difference} points)"
    direction = "above" if difference.mean > 0 else "below"
    return (
        f"{first} is {abs(difference.mean):.2f} ± {difference.ci95:.2f} points {direction} {second}"
    )


def format_html_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Format `header` and `rows` as an HTML table. Cells are converted with `str` and escaped."""

    def format_row(cells: Sequence[object], tag: str) -> str:
        elements = (
            f'<{tag} style="text-align: left">{_escape_html(cell)}</{tag}>' for cell in cells
        )
        return f"<tr>{''.join(elements)}</tr>"

    body = "".join(format_row(cells, "td") for cells in rows)
    return f"<table><thead>{format_row(header, 'th')}</thead><tbody>{body}</tbody></table>"


def show_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Display `header` and `rows` as an HTML table. Cells are converted with `str` and escaped."""
    rows = list(rows)  # An iterator can be read only once.
    text = "\n".join(" | ".join(map(str, cells)) for cells in [header, *rows])
    _display_html(format_html_table(header, rows), text)
