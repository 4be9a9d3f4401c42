"""The nearest valid spelling, for a message about a mistyped one."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12


def suggest(given: str, valid: Iterable[str]) -> str:
    """A sentence that starts with a space, or nothing where no hint would help."""
    spellings = {choice.lower(): choice for choice in valid}
    wanted = given.lower()
    near = get_close_matches(wanted, spellings, n=1) or [s for s in spellings if wanted and wanted in s]
    if near:
        return f" Did you mean {spellings[near[0]]!r}?"
    if 0 < len(spellings) <= _MOST_LISTED:
        return f" Choose from: {', '.join(spellings.values())}."
    return ""
