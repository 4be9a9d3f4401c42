"""A box over the page with a title and a row of buttons, and its simplest kind: a notice."""

from typing import ClassVar, TypeVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Button

from datamgr.display.blocks import line, styled

from ..widgets.reader import Reader

Answer = TypeVar("Answer")
Choices = dict[str, str] | None  # the label of each key


def button(label: str, key: str, action: str, *, primary: bool = False) -> Button:
    """A button that names its key. A click runs the same action as the key."""
    return Button(
        line(label, f" ({key})" if key else None),
        "primary" if primary else "default",
        compact=True,
        action=f"screen.{action}",
        id=action if "(" not in action else None,
    )


class Dialog(ModalScreen[Answer | None]):
    """Answers None when it is closed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "close"),
        Binding("left,up", "app.focus_previous"),
        Binding("right,down", "app.focus_next"),
    ]

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = styled(self.title or "")
            yield from self.body()
            yield Horizontal(*self.buttons(), id="buttons")

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def buttons(self) -> list[Button]:
        raise NotImplementedError

    async def ask(self) -> Answer | None:
        """Open it, and wait for its answer."""
        return await self.app.push_screen_wait(self)

    def answer(self, answer: Answer | None) -> None:
        # A second key can arrive before the first has closed it.
        if self.is_active:
            self.dismiss(answer)

    def action_close(self) -> None:
        self.answer(None)


class Notice(Dialog[str]):
    """Something to read, and perhaps a choice to make. Answers with the key of the choice."""

    def __init__(
        self, title: str, text: RenderableType, choices: Choices = None, close: str = "Close"
    ) -> None:
        super().__init__(title)
        self._text, self._choices, self._close_label = text, choices or {}, close

    def body(self) -> ComposeResult:
        yield Reader(self._text)

    def buttons(self) -> list[Button]:
        offered = [
            button(label, key, f"choose('{key}')", primary=not place)
            for place, (key, label) in enumerate(self._choices.items())
        ]
        return [*offered, button(self._close_label, "esc", "close")]

    def on_key(self, event: Key) -> None:
        if event.character in self._choices:
            event.stop()
            self.answer(event.character)
        elif event.key == "enter" and not self._choices:
            event.stop()
            self.answer(None)

    def action_choose(self, key: str) -> None:
        self.answer(key)
