"""Every key, from the same declarations as the footer and the palette."""

from collections.abc import Iterable, Mapping

from rich.console import RenderableType
from textual.app import App
from textual.binding import Binding, BindingType

from datamgr.display.blocks import coloured, line, pairs, sections, styled, titled
from datamgr.display.terms import ANSWERS, HEADINGS, QUESTIONS

from ..dialogs.dialog import Notice
from .page import Page

_MOVING = {
    "↑ ↓ j k": "Move, or scroll; g and G go to the top and the end",
    "← → h l": "Turn the tabs",
    "enter esc": "Open, and go back",
    "tab": "Move between the parts of a page",
    "^p :": "Find any action by name",
}
_STATES = {
    "verified": "held, and as recorded when it was last checked",
    "partial": "its fetch did not finish",
    "changed": "a file is changed, missing or extra",
    "stale": "a built table is behind its inputs",
    "not held": "in the catalog only",
}
_HEADINGS = {"Online, API" if use == "online-service" else HEADINGS[use]: QUESTIONS[use] for use in HEADINGS}


def help_dialog(app: App[None], pages: Mapping[str, type[Page]]) -> Notice:
    def declared(bindings: Iterable[BindingType]) -> dict[str, str]:
        return {app.get_key_display(b): b.tooltip for b in Binding.make_bindings(bindings) if b.tooltip}

    ordered = sorted(pages, key=lambda name: name != app.current_mode)
    here, *others = (titled(name.title(), _listed(declared(pages[name].BINDINGS))) for name in ordered)
    answers = {short: verdict for verdict, short in ANSWERS.items()} | {"?": "unclear, so refused"}
    text = sections(
        here,
        titled("Everywhere", _listed(_MOVING | declared(app.BINDINGS))),
        titled("States", pairs((coloured(state, f"{state:11}"), words) for state, words in _STATES.items())),
        titled("May I?", _listed(_HEADINGS, ""), _listed(answers, "")),
        *others,
    )
    return Notice("Help", text)


def _listed(meanings: Mapping[str, str], style: str = "bold blue") -> RenderableType | None:
    return pairs((line(styled(f"{key:11}", style)), meaning) for key, meaning in meanings.items())
