"""The dark and the light theme, and what the views' colour names mean in each."""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme


def _theme(name: str, greys: tuple[str, ...], colours: tuple[str, ...]) -> tuple[Theme, TerminalTheme]:
    background, surface, panel, text = greys
    red, green, yellow, blue, _magenta, _cyan = colours
    theme = Theme(
        name=f"datamgr-{name}",
        dark=name == "dark",
        primary=blue,
        accent=blue,
        foreground=text,
        background=background,
        surface=surface,
        panel=panel,
        success=green,
        warning=yellow,
        error=red,
        variables={"footer-background": panel, "scrollbar-background": surface},
    )
    ansi = [Color.parse(colour).rgb for colour in (background, *colours, text)]
    return theme, TerminalTheme(ansi[0], ansi[-1], ansi)


# The backgrounds are all but grey, since a terminal of 256 colours turns a tinted one into navy.
DARK, DARK_PALETTE = _theme(
    "dark",
    greys=("#141517", "#1c1d20", "#2b2d31", "#e3e3e3"),
    colours=("#ff8389", "#6fd69b", "#f0c468", "#7fb4ff", "#d2a8ff", "#6cd0e0"),
)
LIGHT, LIGHT_PALETTE = _theme(
    "light",
    greys=("#fcfcfc", "#f2f2f2", "#e2e2e2", "#17181a"),
    colours=("#b81f2d", "#15703a", "#875800", "#1a5cc0", "#7b3fc4", "#0a6a7c"),
)
