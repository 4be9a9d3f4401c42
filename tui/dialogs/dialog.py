"""A box over the page, with a title and a row of buttons."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Button

from datamgr.display.blocks import line, styled

Answer = TypeVar("Answer")


def button(label: str, key: str, action: str, *, primary: bool = False) -> Button:
    """It names its key, and a click runs the same action."""
    return Button(
        line(label, f" ({key})" if key else None),
        "primary" if primary else "default",
        compact=True,
        action=f"screen.{action}",
        id=action.partition("(")[0] if "(" not in action else None,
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

    def answer(self, answer: Answer | None) -> None:
        # A second key can arrive before the first has closed it.
        if self.is_active:
            self.dismiss(answer)

    def action_close(self) -> None:
        self.answer(None)
