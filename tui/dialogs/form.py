"""A few questions. It stays open, with the reason, until the operation takes the answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Button, Input, Label, Static

from datamgr.display.blocks import linked, stack, styled
from datamgr.display.failures import explained
from datamgr.errors import StoreLockedError, UsageError

from ..controller import Controller
from ..widgets.path_suggester import PathSuggester
from .dialog import Dialog, button

Answer = TypeVar("Answer")
Answers = dict[str, str]


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str = ""
    hint: str = ""
    required: bool = True
    secret: bool = False
    path: bool = False


class Form(Dialog[Answer]):
    AUTO_FOCUS = "Input"

    def __init__(
        self,
        controller: Controller,
        title: str,
        intro: RenderableType,
        fields: Sequence[Field],
        verb: str,
        take: Callable[[Answers], Answer],
        close: str = "Cancel",
    ) -> None:
        """`take` runs in a thread, and its result is the answer."""
        super().__init__(title)
        self.controller = controller
        self._intro, self._fields, self._take = intro, fields, take
        self._verb, self._close_label = verb, close
        self._busy = False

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

    def buttons(self) -> list[Button]:
        return [
            button(self._verb, "enter", "submit", primary=True),
            button(self._close_label, "esc", "close"),
        ]

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Enter goes on to the next answer that is needed, and with none left it submits."""
        event.stop()
        later = self._fields[[field.name for field in self._fields].index(event.input.id or "") + 1 :]
        if blank := self._blank(later):
            self._entry(blank).focus()
        else:
            self.action_submit()

    def action_submit(self) -> None:
        if blank := self._blank(self._fields):
            self._say(styled(f"{blank.label} is needed.", "red"))
            self._entry(blank).focus()
        elif not self._busy:
            self._busy = True
            self._say(styled("Working…", "dim"))
            self.controller.begin(self._submit, owner=self)

    async def _submit(self) -> None:
        typed = {field: self._entry(field).value for field in self._fields}
        # Spaces at its ends are part of a password.
        answers = {field.name: value if field.secret else value.strip() for field, value in typed.items()}
        try:
            self.answer(await self.controller.call(self._take, answers))
        except Exception as error:
            problem = linked(str(explained(error)))
            problem.style = "red"
            self._say(problem)
            if isinstance(error, StoreLockedError | UsageError) and self._fields[0].secret:
                self._entry(self._fields[0]).focus().select_all()
        finally:
            self._busy = False

    def _blank(self, fields: Sequence[Field]) -> Field | None:
        return next((one for one in fields if one.required and not self._entry(one).value.strip()), None)

    def _entry(self, field: Field) -> Input:
        return self.query_one(f"#{field.name}", Input)

    def _say(self, text: RenderableType) -> None:
        problem = self.query_one("#problem", Static)
        problem.update(text)
        problem.display = True
