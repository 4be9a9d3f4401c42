"""Amounts and text as people read them."""

import re
from collections.abc import Sequence

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def and_more(left_out: int, see: str = "") -> list[str]:
    """The last line of a list that was cut short, if it was. `see` names what gives the rest."""
    if left_out <= 0:
        return []
    return [f"and {left_out:,} more, which {see} lists" if see else f"and {left_out:,} more"]


def first_lines(lines: Sequence[str], most: int, see: str = "") -> list[str]:
    return [*lines[:most], *and_more(len(lines) - most, see)]


def first_few(items: Sequence[object], most: int) -> str:
    """Such as "a, b, c and 4 more"."""
    return " ".join([", ".join(map(str, items[:most])), *and_more(len(items) - most)])


def describe_rows(rows: Sequence[object], most: int = 10) -> str:
    listed = ", ".join(map(str, rows[:most])) + (", ..." if len(rows) > most else "")
    return f"{counted(len(rows), 'row')} ({listed})"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.95 or unit == "TB":
            break
        count /= 1000
    return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"


def as_typed(text: str) -> str:
    """An argument or a variable, which an ASCII locale leaves undecoded."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def one_line(text: str) -> str:
    """For a name in a line of a report, which must not start another."""
    return visible(text).replace("\n", "\\n")


def visible(text: str) -> str:
    """Users' text must not steer the terminal that shows it."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
