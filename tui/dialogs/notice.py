"""Something to read, and perhaps a choice to make about it."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.events import Key
from textual.widgets import Button

from ..widgets.reader import Reader
from .dialog import Dialog, button


class Choice(NamedTuple):
    key: str
    label: str


class Notice(Dialog[str]):
    """Answers with the key of the choice."""

    def __init__(
        self, title: str, text: RenderableType, choices: Sequence[Choice] = (), close: str = "Close"
    ) -> None:
        super().__init__(title)
        self._text, self._choices, self._close_label = text, choices, close

    def body(self) -> ComposeResult:
        yield Reader(self._text)

    def buttons(self) -> list[Button]:
        offered = [
            button(label, key, f"choose('{key}')", primary=not place)
            for place, (key, label) in enumerate(self._choices)
        ]
        return [*offered, button(self._close_label, "esc", "close")]

    def on_key(self, event: Key) -> None:
        if event.character in dict(self._choices):
            event.stop()
            self.answer(event.character)
        elif event.key == "enter" and not self._choices:
            event.stop()
            self.answer(None)

    def action_choose(self, key: str) -> None:
        self.answer(key)
