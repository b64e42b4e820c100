"""The labelling tool: ipywidgets controls over a `LabellingSession`."""

import html
import time
from collections.abc import Callable
from functools import partial
from string import ascii_lowercase
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from fsl_helpers.errors import UserError
from fsl_helpers.estimators.session import LabellingSession, Suggestion
from fsl_helpers.viz.display import format_html_table, show_details
from fsl_helpers.viz.theme import encode_data_uri

_CLASS_KEYS = f"123456789{ascii_lowercase}"
_SKIP_KEY, _UNDO_KEY = "0", "-"
_IMAGE_SIZE = 256
_MAX_TEXT_LENGTH = 5000
_DOUBLE_CLICK_SECONDS = 0.25
_RESTART_NOTE = "The labelling tool appears below once this cell and those above it have run."
# The item's height is fixed, so that the buttons do not move between two clicks.
_STYLE = f"""<style>
.fsl-item {{ height: {_IMAGE_SIZE}px; overflow: auto; white-space: pre-wrap; line-height: 1.5; }}
.fsl-item img {{ display: block; }}
.fsl-labelling td, .fsl-labelling th {{ padding-right: 1.5em; line-height: 1.6; }}
.fsl-labelling .widget-html-content {{ min-width: 0; overflow-wrap: anywhere; }}
.jp-OutputArea-child:has(.fsl-labelling-note):has(
  + .jp-OutputArea-child .fsl-labelling:not(.jupyter-widgets-disconnected)
) {{ display: none; }}
</style>"""


class LabellingTool(widgets.VBox):
    """Shows the suggested item of `session`, and records a click or a key as its label."""

    def __init__(self, session: LabellingSession) -> None:
        self.session = session
        self._suggestion: Suggestion | None = None
        self._audit_fraction = session.audit_fraction
        self._last_click: tuple[widgets.Button | None, float] = (None, 0.0)
        self.item, self.caption, self.message, self.report = (widgets.HTML() for _ in range(4))
        self.class_buttons = widgets.Box(layout={"flex_flow": "row wrap"})
        self.key_box = widgets.Text(placeholder="Click here, then press a key")
        self.class_box = widgets.Text(placeholder="New class, then Enter", continuous_update=False)
        self.skip_button = self._create_button(f"{_SKIP_KEY}: skip", partial(self._label, None))
        self.undo_button = self._create_button(f"{_UNDO_KEY}: undo", self._undo)
        self.review_button = self._create_button("Review a suspect label", self._review)
        self.audit_box = widgets.Checkbox(description="Audit only", indent=False)
        self._reviewed_indices: set[int] = set()
        self.key_box.observe(self._handle_key, "value")
        self.class_box.observe(self._handle_new_class, "value")
        self.audit_box.observe(lambda _: self._run_action(self._set_audit_fraction), "value")
        rows = [
            widgets.Box(children, layout={"flex_flow": "row wrap"})
            for children in (
                [self.key_box, self.class_box],
                [self.skip_button, self.undo_button, self.review_button, self.audit_box],
            )
        ]
        children = [self.item, self.caption, self.class_buttons, *rows, self.message, self.report]
        super().__init__([widgets.HTML(_STYLE), *children])
        self.add_class("fsl-labelling")
        self._show_suggestion(session.suggest_item())

    def _create_button(self, description: str, action: Callable[[], None]) -> widgets.Button:
        button = widgets.Button(description=description, layout={"width": "auto"})
        button.on_click(partial(self._handle_click, action))
        return button

    def _handle_click(self, action: Callable[[], None], button: widgets.Button) -> None:
        """The second click of a double click would label an item that the user has not seen."""
        last_button, last_time = self._last_click
        if button is last_button and time.monotonic() - last_time < _DOUBLE_CLICK_SECONDS:
            self._show_message("The second click of a double click was ignored.")
            return
        self._run_action(action)
        self._last_click = (button, time.monotonic())

    def _handle_key(self, change: Any) -> None:
        if not (key := change.new.lower()):
            return
        self.key_box.value = ""
        actions: dict[str, Callable[[], None]] = {
            class_key: partial(self._label, name)
            for class_key, name in zip(_CLASS_KEYS, self.session.classes, strict=False)
        }
        actions |= {_SKIP_KEY: partial(self._label, None), _UNDO_KEY: self._undo}
        if key in actions:
            self._run_action(actions[key])
        elif len(key) > 1:  # The box had not been cleared yet.
            self._show_message("A key that was pressed before this item appeared was ignored.")
        else:
            self._show_message(f"No class has the key {key!r}.")

    def _handle_new_class(self, change: Any) -> None:
        if change.new.strip():
            self.class_box.value = ""
            self._run_action(partial(self._add_class, change.new))

    def _run_action(self, action: Callable[[], None]) -> None:
        """Jupyter hides an exception in a callback, so it is displayed in the tool."""
        try:
            action()
        except Exception as error:
            self.message.value = f"<b>Error: {html.escape(str(error))}</b>"
            if not isinstance(error, UserError | OSError):
                raise

    def _show_message(self, message: str) -> None:
        self.message.value = html.escape(message)

    def _add_class(self, name: str) -> None:
        self._show_message(f"Press the button of {self.session.add_class(name)!r} to use it.")
        self._update_buttons()

    def _set_audit_fraction(self) -> None:
        self.session.audit_fraction = 1 if self.audit_box.value else self._audit_fraction
        self._show_suggestion(self.session.suggest_item())

    def _label(self, label: str | None) -> None:
        if not (suggestion := self._suggestion):
            return
        self.session.record_label(suggestion, label)
        self._suggestion = None  # If the refit fails, a retry must not label this item again.
        outcome = "Skipped" if label is None else f"Saved {label!r} for"
        self._show_message(f"{outcome} {self.session.items[suggestion.index].name[:60]!r}.")
        self._show_suggestion(self.session.suggest_item())

    def _undo(self) -> None:
        item = self.session.undo_label()
        self._show_message(f"Removed the label of {item.name[:60]!r}." if item else "No label yet.")
        self._show_suggestion(self.session.suggest_item())

    def _review(self) -> None:
        index, label = self._find_unreviewed_errors()[0]
        self._reviewed_indices.add(index)
        self._show_suggestion(Suggestion(index))
        self.caption.value = html.escape(
            f"You labelled this {self.session.items[index].label!r}, and your other labels suggest "
            f"{label!r}. Choose a class, or skip to keep yours."
        )

    def _find_unreviewed_errors(self) -> list[tuple[int, str]]:
        suspects = self.session.find_suspected_errors()
        return [pair for pair in suspects if pair[0] not in self._reviewed_indices]

    def _update_buttons(self) -> None:
        buttons = list(self.class_buttons.children)
        for index in range(len(buttons), len(self.session.classes)):
            name = self.session.classes[index]
            description = f"{_CLASS_KEYS[index]}: {name}" if index < len(_CLASS_KEYS) else name
            buttons.append(self._create_button(description, partial(self._label, name)))
            buttons[-1].button_style = "primary"
        self.class_buttons.children = buttons

    def _show_suggestion(self, suggestion: Suggestion | None) -> None:
        content, caption = "Every item is labelled or skipped.", ""
        if suggestion:
            content, caption = self._format_item(suggestion), self._format_caption(suggestion)
        self._suggestion = suggestion
        self.item.value = f'<div class="fsl-item">{content}</div>'
        self.caption.value = html.escape(caption)
        self._update_buttons()
        self.review_button.disabled = not self._find_unreviewed_errors()
        self.report.value = self._format_report()

    def _format_item(self, suggestion: Suggestion) -> str:
        item = self.session.items[suggestion.index]
        try:
            image = self.session.load_image(item, _IMAGE_SIZE)
        except UserError as error:
            return html.escape(f"{item.location}: {error}.")
        if image is None:
            return html.escape(item.name[:_MAX_TEXT_LENGTH])
        name = html.escape(item.name.encode(errors="backslashreplace").decode())
        return f'<img src="{encode_data_uri(image)}" alt="{name}" title="{name}">'

    def _format_caption(self, suggestion: Suggestion) -> str:
        if suggestion.is_audit:
            return "Drawn at random for the audit. The prediction is hidden, so as not to bias you."
        predictions, index = self.session.predictions, suggestion.index
        if not predictions or predictions.probabilities.shape[1] < 2:
            return "Choose its class, or add a new one."
        novelty = " It is unlike your examples." if predictions.is_outlier[index] else ""
        label, probability = predictions.label[index], predictions.probability[index]
        return f"Predicted: {label} ({probability:.0%}).{novelty}"

    def _format_report(self) -> str:
        session, report = self.session, self.session.audit_predictions()
        label_count = sum(bool(item.label) for item in session.items)
        summary = f"{label_count:,} of {len(session.items):,} items are labelled. {report}"
        sections = [html.escape(summary)]
        if report.recall_counts:
            table = format_html_table(*report.format_class_table())
            sections.append(f"<details><summary>By class</summary>{table}</details>")
        return "".join(sections)


def show_labelling_tool(session: LabellingSession) -> None:
    """Display the labelling tool for `session`. No file is written before the first label."""
    note = f'<p class="fsl-labelling-note"><em>{_RESTART_NOTE}</em></p>'
    display({"text/html": note, "text/plain": _RESTART_NOTE}, raw=True)
    display(LabellingTool(session))
    if session.warnings:
        show_details("Skipped items and notes", session.warnings)
