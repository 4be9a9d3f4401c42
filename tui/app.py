"""The terminal UI: five pages over one workspace, and the help on their keys."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from rich.console import RenderableType
from rich.traceback import Traceback
from textual import constants
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from datamgr.display.blocks import coloured, line, pairs, sections, styled, titled
from datamgr.display.terms import ANSWERS, HEADINGS, QUESTIONS
from datamgr.errors import DatamgrError
from datamgr.words import counted
from datamgr.workspace import Workspace

from . import themes
from .controller import Answers, Controller
from .dialogs.dialog import Notice
from .flows.actions import ACTIONS
from .flows.consent import unlock
from .screens.page import Page

PAGES = {
    "datasets": "The catalog, and what is held",
    "jobs": "Watch, stop and resume what is running, and read what has ended",
    "audit": "Findings, the log, acceptances by expiry, and the audit bundle",
    "scan": "Look for held data in other files",
    "runs": "Runs, copies, incidents and readers",
}
WATCH_SECONDS = 1.0
_MOVING = {
    "↑ ↓ j k": "Move, or scroll; g and G go to the top and the end",
    "← → h l": "Turn the tabs",
    "enter esc": "Open, and go back",
    "tab": "Move between the parts of a page",
    "^p :": "Find any action or dataset by name",
}
_STATES = {
    "verified": "held, and as recorded when it was last checked",
    "partial": "its fetch did not finish",
    "changed": "a file is changed, missing or extra",
    "stale": "a built table is behind its inputs",
    "removed": "held once, and its history is kept",
    "not held": "in the catalog only",
}
_HEADINGS = {"Online, API" if use == "online-service" else HEADINGS[use]: QUESTIONS[use] for use in HEADINGS}


def _page_class(name: str) -> type[Page]:
    """Imported when it is first shown, so that the first page opens sooner."""
    page: type[Page] = getattr(import_module(f".screens.{name}", __package__), f"{name.title()}Page")
    return page


def _help_dialog(app: App[None]) -> Notice:
    """Every key, from the same declarations as the footer and the palette."""

    def declared(bindings: Iterable[BindingType]) -> dict[str, str]:
        return {app.get_key_display(b): b.tooltip for b in Binding.make_bindings(bindings) if b.tooltip}

    ordered = sorted(PAGES, key=lambda name: name != app.current_mode)
    here, *others = (titled(name.title(), _listed(declared(_page_class(name).BINDINGS))) for name in ordered)
    answers = {short: verdict for verdict, short in ANSWERS.items()} | {"?": "unclear, so refused"}
    text = sections(
        here,
        titled("For the row under the cursor", _listed({key: one.purpose for key, one in ACTIONS.items()})),
        titled("Everywhere", _listed(_MOVING | declared(app.BINDINGS))),
        titled("States", pairs((coloured(state, f"{state:11}"), words) for state, words in _STATES.items())),
        titled("May I?", _listed(_HEADINGS, ""), _listed(answers, "")),
        *others,
    )
    return Notice("Help", text)


def _listed(meanings: Mapping[str, str], style: str = "bold blue") -> RenderableType | None:
    return pairs((line(styled(f"{key:11}", style)), meaning) for key, meaning in meanings.items())


class DatamgrApp(App[None]):
    TITLE = "datamgr"
    CSS_PATH: ClassVar = sorted(Path(__file__).parent.rglob("*.tcss"))
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (176, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(place), f"page('{name}')", name.title(), show=False, tooltip=purpose)
            for place, (name, purpose) in enumerate(PAGES.items(), 1)
        ),
        *(Binding(key, f"act('{key}')", show=False) for key in ACTIONS),
        Binding("t", "light_or_dark", "Light or dark", show=False, tooltip="Switch between the two themes"),
        Binding("ctrl+p", "command_palette", "Actions", show=False, priority=True),
        Binding("ctrl+c", "quit", show=False, system=True),
        Binding("colon", "command_palette", show=False),
        Binding("question_mark", "help", "Help", tooltip="Every key, and what the table's words mean"),
        Binding("q", "quit", "Quit", tooltip="Leave, keeping whatever has arrived"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.controller = Controller(self, workspace)
        # Nothing may prompt or print beneath the screen.
        workspace.vault.ask_passphrase, workspace.vault.notify = None, self.controller.notify
        self.ansi_theme_dark, self.ansi_theme_light = themes.DARK_PALETTE, themes.LIGHT_PALETTE
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        chosen = constants.DEFAULT_THEME  # from TEXTUAL_THEME
        self.theme = chosen if chosen in self.available_themes.keys() - {"textual-dark"} else themes.DARK.name
        for name in PAGES:
            self.add_mode(name, partial(self._make_page, name))
        self._leaving = False

    def on_mount(self) -> None:
        self.controller.run_worker(self._open)

    async def on_unmount(self) -> None:
        await self.controller.close()

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, and a password could be among them.
        self.panic(Traceback(show_locals=False))

    def _make_page(self, name: str) -> Page:
        return _page_class(name)(self.controller, list(PAGES), name)

    async def _open(self) -> None:
        try:
            if self.controller.workspace.store.db.exists and not await unlock(self.controller):
                self.exit()
                return
        except DatamgrError as error:
            await Notice("The manifest DB cannot be opened", str(error), close="Quit").ask()
            self.exit(return_code=error.exit_status)
            return
        await self.switch_mode("datasets")
        while True:
            await self.controller.reload()
            await asyncio.sleep(WATCH_SECONDS)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """One declaration gives a key its footer text, its line in the help and its palette entry."""
        nodes: list[Page | DatamgrApp] = [screen, self] if isinstance(screen, Page) else []
        for node in nodes:
            for binding in Binding.make_bindings(node.BINDINGS):
                if binding.tooltip:
                    about = f"{binding.tooltip} ({self.get_key_display(binding)})"
                    yield SystemCommand(binding.description, about, partial(node.run_action, binding.action))
        if nodes:
            yield from self._shared_commands()
        yield SystemCommand("Theme", "Choose among all the themes", self.action_change_theme)

    def _shared_commands(self) -> Iterable[SystemCommand]:
        for key, action in ACTIONS.items():
            yield SystemCommand(action.title, f"{action.purpose} ({key})", partial(self.action_act, key))
        for name in PAGES:
            for tab in _page_class(name).TABS:
                if tab != name:
                    show = partial(self.action_page, name, tab)
                    yield SystemCommand(tab.title(), f"On the {name} page", show)
        for one in self.controller.overview.datasets if self.controller.overview else ():
            # The palette reads its text as markup, which a title may hold and a name cannot.
            show = partial(self.action_page, "datasets", one.ref)
            yield SystemCommand(one.unambiguous_name, "Show this dataset", show, discover=False)

    async def action_page(self, name: str, place: str = "", finding: Answers | None = None) -> None:
        if self.controller.overview or self.controller.read_error:
            # Who can read a folder changes with no trace in the store, and the top bar counts it.
            self.controller.run_worker(partial(self.controller.reload, anyway=True))
            await self.switch_mode(name)
            if place and isinstance(page := self.screen, Page):
                page.call_after_refresh(page.go_to, place, finding)

    def action_act(self, key: str) -> None:
        if isinstance(page := self.screen, Page):
            self.controller.run_flow(partial(ACTIONS[key].flow, self.controller, page.grid.about))

    def action_light_or_dark(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def action_help(self) -> None:
        self.push_screen(_help_dialog(self))

    async def action_quit(self) -> None:
        self.controller.run_worker(self._leave)

    async def _leave(self) -> None:
        if self.controller.running and not self._leaving:
            self._leaving = True
            question = Notice(
                f"Stop {counted(len(self.controller.running), 'job')} and quit?",
                "What has arrived is kept, and the next fetch goes on from there.",
                {"q": "Stop and quit"},
                close="Stay",
            )
            self._leaving = await question.ask() is not None
            if not self._leaving:
                return
        self.exit()


def run(workspace: Workspace) -> int:
    """Returns the exit status."""
    app = DatamgrApp(workspace)
    if workspace.store.db.exists:
        # It opens faster before there are threads. The app meets any failure again, and explains it.
        with suppress(DatamgrError):
            workspace.store.db.open()
    app.run()
    return app.return_code or 0
