"""Globs in a recipe's `file` and `member`. Like a plain name, one matches a path or the end of one."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

_SPECIAL = re.compile(r"[*?\[{]")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_CHOICES = 1000
# What macOS, Windows and Office leave beside a file, often with that file's own ending.
_SIDE_FILE = re.compile(
    r"(^|/)(__MACOSX/|\._[^/]*$|~\$[^/]*$|(\.DS_Store|Thumbs\.db|desktop\.ini|Icon\r)$)|:Zone\.Identifier$"
)

_NameMatcher = Callable[[str], object] | None  # None stands for **


def is_side_file(path: str) -> bool:
    return bool(_SIDE_FILE.search(path))


def is_glob(text: str) -> bool:
    return bool(_SPECIAL.search(text))


def escape(text: str) -> str:
    return _SPECIAL.sub(r"[\g<0>]", text)


def matches(pattern: str, paths: Iterable[str]) -> list[str]:
    """In order of path."""
    paths = list(paths)
    found = {path for parts in _compiled(pattern) for path in paths if _matches_end(parts, path)}
    return sorted(path for path in found if not is_side_file(path))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> list[list[_NameMatcher]]:
    patterns = [pattern]
    while len(patterns) < _MOST_CHOICES and any(map(_CHOICE.search, patterns)):
        patterns = [one for pattern in patterns for one in _expand_choice(pattern)]
    return [
        [None if part == "**" else re.compile(fnmatch.translate(part), re.IGNORECASE).match for part in parts]
        for parts in (pattern.split("/")[::-1] for pattern in patterns)
    ]


def _expand_choice(pattern: str) -> list[str]:
    if not (choice := _CHOICE.search(pattern)):
        return [pattern]
    return [pattern[: choice.start()] + word + pattern[choice.end() :] for word in choice[1].split(",")]


def _matches_end(parts: list[_NameMatcher], path: str) -> bool:
    """From the last name back. Not by one expression, since a pattern may come from anyone's lock file."""
    if len(parts) == 1:
        return not parts[0] or bool(parts[0](path.rpartition("/")[2]))
    names = path.split("/")[::-1]
    places = [0]  # how many names the parts so far can have taken
    for number, part in enumerate(parts):
        if part:
            places = [place + 1 for place in places if place < len(names) and part(names[place])]
        else:
            places = list(range(places[0] + (number == 0), len(names) + 1))
        if not places:
            return False
    return True
