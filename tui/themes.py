"""The two themes, and what the views' colour names mean on a dark and on a light background."""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme


def _theme(
    name: str, *, dark: bool, background: str, surface: str, panel: str, text: str, accent: str
) -> Theme:
    red, green, yellow = (_ON_DARK if dark else _ON_LIGHT)[:3]
    return Theme(
        name=name,
        dark=dark,
        primary=accent,
        accent=accent,
        foreground=text,
        background=background,
        surface=surface,
        panel=panel,
        success=green,
        warning=yellow,
        error=red,
        variables={"footer-background": panel, "scrollbar-background": surface},
    )


def _palette(theme: Theme, colours: tuple[str, ...]) -> TerminalTheme:
    background, text, *named = (
        Color.parse(c or "").rgb for c in (theme.background, theme.foreground, *colours)
    )
    return TerminalTheme(background, text, [background, *named, text])


# Red, green, yellow, blue, magenta and cyan.
_ON_DARK = ("#ff8389", "#6fd69b", "#f0c468", "#7fb4ff", "#d2a8ff", "#6cd0e0")
_ON_LIGHT = ("#b81f2d", "#15703a", "#875800", "#1a5cc0", "#7b3fc4", "#0a6a7c")

# The backgrounds are all but grey, since a terminal of 256 colours turns a tinted one into navy.
DARK = _theme(
    "datamgr-dark",
    dark=True,
    background="#141517",
    surface="#1c1d20",
    panel="#2b2d31",
    text="#e3e3e3",
    accent="#7fb4ff",
)
LIGHT = _theme(
    "datamgr-light",
    dark=False,
    background="#fcfcfc",
    surface="#f2f2f2",
    panel="#e2e2e2",
    text="#17181a",
    accent="#1a5cc0",
)
DARK_PALETTE = _palette(DARK, _ON_DARK)
LIGHT_PALETTE = _palette(LIGHT, _ON_LIGHT)
