"""A box over the page with a title and a row of buttons, and its two plain kinds: a notice and a form."""

import asyncio
import glob
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.events import Key
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widgets import Button, Input, Label, Static
from textual.widgets.button import ButtonVariant

from datamgr.display.blocks import line, linked, stack, styled
from datamgr.display.failures import as_user_error
from datamgr.errors import StoreLockedError, UsageError

from ..controller import Answers, Controller
from ..widgets import Reader

Answer = TypeVar("Answer")
Choices = dict[str, str] | None  # the label of each key


def several(answer: str) -> list[str]:
    return answer.replace(",", " ").split()


def button(label: str, key: str, action: str, *, primary: bool = False) -> Button:
    """A button that names its key. A click runs the same action as the key."""
    variant: ButtonVariant = "primary" if primary else "default"
    name = action if action.isidentifier() else None
    return Button(line(f"{label} ({key})"), variant, compact=True, action=f"screen.{action}", id=name)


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

    def body(self) -> ComposeResult:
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

    def __init__(self, title: str, text: RenderableType, keys: Choices = None, close: str = "Close") -> None:
        super().__init__(title)
        self._text, self._choices, self._close_label = text, keys or {}, close

    def body(self) -> ComposeResult:
        yield Reader(self._text)
        with Horizontal(id="buttons"):
            for place, (key, label) in enumerate(self._choices.items()):
                yield button(label, key, f"choose('{key}')", primary=not place)
            yield button(self._close_label, "esc", "close")

    def on_key(self, event: Key) -> None:
        if event.character in self._choices:
            event.stop()
            self.answer(event.character)
        elif event.key == "enter" and not self._choices:
            event.stop()
            self.answer(None)

    def action_choose(self, key: str) -> None:
        self.answer(key)


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str = ""
    hint: str = ""
    required: bool = True
    secret: bool = False
    path: bool = False
    weighty: bool = False  # optional, but enter does not pass over it


class Form(Dialog[Answer]):
    """A few questions. It stays open, with the reason, until the operation takes the answers."""

    # With priority, so that the focus has moved before the next key of a burst is handed out.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,down", "app.focus_next", priority=True),
        Binding("shift+tab,up", "app.focus_previous", priority=True),
        Binding("enter", "advance", priority=True),
        Binding("ctrl+s", "submit", priority=True),
    ]

    def __init__(
        self,
        controller: Controller,
        title: str,
        intro: RenderableType,
        fields: Sequence[Field],
        verb: str,
        on_submit: Callable[[Answers], Answer],
        close: str = "Cancel",
    ) -> None:
        """`on_submit` runs in a thread, and its result is the answer."""
        super().__init__(title)
        self.controller = controller
        self._intro, self._fields, self._on_submit = intro, fields, on_submit
        self._verb, self._close_label = verb, close
        self._busy = False

    def on_mount(self) -> None:
        # Typing replaces what a field holds, and only a suggested path is there to be replaced.
        first = next((one for one in self._fields if one.path or not one.value), self._fields[0])
        self.set_focus(self._entry(first))

    def body(self) -> ComposeResult:
        yield Static(stack(self._intro), id="intro")
        for field in self._fields:
            entry = Input(
                field.value,
                field.hint or ("" if field.required else "optional"),
                password=field.secret,
                suggester=PathSuggester() if field.path else None,
                id=field.name,
                compact=True,
            )
            yield Horizontal(Label(styled(field.label)), entry, classes="field")
        yield Static(id="problem")
        with Horizontal(id="buttons"):
            yield button(self._verb, "ctrl+s" if len(self._fields) > 1 else "enter", "submit", primary=True)
            yield button(self._close_label, "esc", "close")

    async def action_advance(self) -> None:
        """Enter goes on to the next answer that is needed, and with none left it submits."""
        if not isinstance(self.focused, Input):
            raise SkipAction
        later = self._fields[[field.name for field in self._fields].index(self.focused.id or "") + 1 :]
        if blank := next((one for one in later if one.weighty or self._blank([one])), None):
            self.set_focus(self._entry(blank))
        else:
            await self.action_submit()

    async def action_submit(self) -> None:
        while any(entry.is_running and entry.message_queue_size for entry in self.query(Input)):
            await asyncio.sleep(0.01)  # keys that came before this one are still being taken in
        if blank := self._blank(self._fields):
            self._show_status(styled(f"{blank.label} is needed.", "red"))
            self._entry(blank).focus()
        elif not self._busy:
            self._busy = True
            self._show_status(styled("Working…", "dim"))
            self.controller.run_worker(self._submit, owner=self)

    async def _submit(self) -> None:
        typed = {field: self._entry(field).value for field in self._fields}
        # Spaces at its ends are part of a password.
        answers = {field.name: value if field.secret else value.strip() for field, value in typed.items()}
        try:
            self.answer(await self.controller.call(self._on_submit, answers))
        except Exception as error:
            problem = linked(str(as_user_error(error)))
            problem.style = "red"
            self._show_status(problem)
            if isinstance(error, StoreLockedError | UsageError) and self._fields[0].secret:
                self._entry(self._fields[0]).focus().select_all()
        finally:
            self._busy = False

    def _blank(self, fields: Sequence[Field]) -> Field | None:
        return next((one for one in fields if one.required and not self._entry(one).value.strip()), None)

    def _entry(self, field: Field) -> Input:
        return self.query_one(f"#{field.name}", Input)

    def _show_status(self, text: RenderableType) -> None:
        problem = self.query_one("#problem", Static)
        problem.update(text)
        problem.display = True


class PathSuggester(Suggester):
    """Completes a path as it is typed. The right arrow takes the suggestion."""

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        # Only a name that has been begun: a dataset's folder is not listed unasked.
        if not os.path.basename(value):
            return None
        typed = os.path.expanduser(value)
        first = min(await asyncio.to_thread(glob.glob, f"{glob.escape(typed)}*"), default=None)
        return first and value + first[len(typed) :]
