"""Which source to fetch from, and which of its files."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import OptionList, SelectionList, Static

from datamgr.dataset import Dataset
from datamgr.display.blocks import coloured, key_hint, line, stack, styled
from datamgr.display.failures import as_user_error, failure_view
from datamgr.errors import LoginNeededError
from datamgr.fetching.options import FetchOptions
from datamgr.operations.offer import Offer, OfferedPart, offer
from datamgr.progress import Progress
from datamgr.words import counted, size

from ..controller import Controller
from ..widgets import Reader
from .dialog import Dialog, button

LogIn = Callable[[str], Awaitable[bool]]
_VI_KEYS: list[BindingType] = [Binding("j", "cursor_down"), Binding("k", "cursor_up")]


class _Sources(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = _VI_KEYS


class _Files(SelectionList[str]):
    BINDINGS: ClassVar[list[BindingType]] = [*_VI_KEYS, Binding("enter", "screen.fetch")]


class ChooseDialog(Dialog[FetchOptions]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,f", "fetch"),
        Binding("a", "all_or_none"),
        Binding("s", "next_source"),
        Binding("n", "again"),
    ]

    def __init__(self, controller: Controller, dataset: Dataset, log_in: LogIn) -> None:
        super().__init__(f"Fetch {dataset.unambiguous_name}")
        self.controller, self.dataset, self._log_in = controller, dataset, log_in
        self.offer: Offer | None = None
        ids = [source.id for source in dataset.recipe.sources]
        held = dataset.holding.source if dataset.holding else None
        self._source = ids.index(held if held in ids and held else dataset.recipe.official.id)
        self._request = Progress()

    def body(self) -> ComposeResult:
        several = len(self.dataset.recipe.sources) > 1
        yield Static(key_hint("Source  `s` takes the next" if several else "Source"))
        yield _Sources(compact=True)
        yield Static(key_hint("Files  `space` picks one, `a` all or none"), id="files-heading")
        yield _Files(compact=True)
        yield Reader()
        with Horizontal(id="buttons"):
            yield button("Fetch", "enter", "fetch", primary=True)
            yield button("Try again", "n", "again", primary=True)
            yield button("Cancel", "esc", "close")

    def on_mount(self) -> None:
        self.action_again()

    def on_unmount(self) -> None:
        self._request.cancelled.set()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._source = event.option_index
        self.action_again()

    def on_selection_list_selected_changed(self) -> None:
        self._show_total()

    def action_next_source(self) -> None:
        self._source = (self._source + 1) % len(self.dataset.recipe.sources)
        self.action_again()

    def action_again(self) -> None:
        self._request.cancelled.set()
        self._request, self.offer = Progress(), None
        sources = self.query_one(_Sources)
        sources.clear_options()
        for place, one in enumerate(self.dataset.recipe.sources):
            mark = "(•) " if place == self._source else "( ) "
            sources.add_option(line(mark, _role(one.role), styled(f"  {one.address}", "dim")))
        sources.highlighted = self._source
        self.set_classes(self.classes - {"-offered", "-failed", "-files"})
        self.query_one(Reader).show(styled("Asking the source what it has…", "dim"))
        self.controller.run_worker(self._ask_source, owner=self, only="offer")

    def action_all_or_none(self) -> None:
        files = self.query_one(_Files)
        (files.deselect_all if len(files.selected) == files.option_count else files.select_all)()

    def action_fetch(self) -> None:
        chosen = self.query_one(_Files).selected
        if self.offer and (chosen or not self.offer.parts):
            self.answer(self.offer.options(chosen))

    async def _ask_source(self) -> None:
        source, workspace = self.dataset.recipe.sources[self._source].id, self.controller.workspace
        try:
            found = await self.controller.call(offer, workspace, self.dataset.ref, source, self._request)
        except Exception as error:
            self.add_class("-failed")
            self.query_one(Reader).show(failure_view(as_user_error(error)))
            self.query_one(Reader).focus()
            if isinstance(error, LoginNeededError) and await self._log_in(error.service):
                self.action_again()
            return
        self.offer = found
        files = self.query_one(_Files).clear_options()
        width = self.query_one("#box").content_size.width - 6
        files.add_options([(_file_line(part, width), part.pattern, part.wanted) for part in found.parts])
        self.add_class("-offered").set_class(bool(found.parts), "-files")
        files.highlighted = 0 if found.parts else None
        self.set_focus(files if found.parts else self.query_one("#fetch"))
        self._show_total()

    def _show_total(self) -> None:
        if self.offer is None:
            return
        chosen = self.query_one(_Files).selected
        total = styled(_total(self.offer.to_download(chosen)), "bold")
        summary = total if chosen else styled("Pick at least one file.", "yellow")
        parents = [f"It also needs {part.label} ({_size(part)})." for part in self.offer.parents]
        self.query_one(Reader).show(stack(summary if self.offer.parts else None, *parents, *self.offer.notes))


def _role(name: str) -> Text:
    mirror = name.replace("authors-", "authors' ").replace("-mirror", " mirror")
    return coloured(name) if name == "official" else styled(mirror, "yellow")


def _size(part: OfferedPart) -> str:
    return "size unknown" if part.bytes is None else size(part.bytes)


def _file_line(part: OfferedPart, width: int) -> Text:
    facts = "held  " if part.held else ""
    if part.files > 1:
        facts += f"{counted(part.files, 'file')}  "
    name = styled(part.label)
    name.truncate(max(10, width - len(facts) - 13), overflow="ellipsis", pad=True)
    return line(name, styled(f" {facts}", "dim"), f"{_size(part):>12}")


def _total(parts: Sequence[OfferedPart]) -> str:
    if not parts:
        return "All of that is held. Fetching checks it, and restores whatever is damaged."
    known = sum(part.bytes or 0 for part in parts)
    exact = all(part.bytes is not None for part in parts)
    amount = size(known) if exact else f"at least {size(known)}" if known else "size unknown"
    return f"To download: {counted(sum(part.files for part in parts), 'file')}, {amount}"
