"""Lettered options and answers, in the forms that question banks give them, and what is odd about them."""

import hashlib
import re
from collections.abc import Mapping
from string import ascii_uppercase

from datamgr.builders.cells import text_of
from datamgr.builders.interface import Job

Options = dict[str, str]

# Up to J only, or a line that goes on with "X ray" or "T cells" would start an option.
_OPTION_LINE = re.compile(r"\s*\(?([A-J])(?:[.):、．：）]\s*|\s+|$)(.*)")
_ANSWER_SEPARATORS = re.compile(r"[\s,;/|.()、，；]")
_ANSWER = re.compile(r"[A-J]+|[a-j]")


def read_options(cell: object) -> Options | None:
    """From a mapping, a list, or text with a line for each. None where the cell is none of these.

    A letter with no text is no option: tables pad their shorter questions so.
    """
    pairs: Mapping[object, object] | None = None
    if isinstance(cell, Mapping):
        pairs = cell
    elif isinstance(cell, list):
        pairs = _from_list(cell)
    elif cell is None or isinstance(cell, str):
        pairs = _from_lines(cell or "")
    if pairs is None:
        return None
    options = {text_of(letter).upper(): text_of(text) for letter, text in pairs.items()}
    return {letter: text for letter, text in options.items() if text} if len(options) == len(pairs) else None


def _from_list(items: list[object]) -> dict[object, object] | None:
    if any(isinstance(item, Mapping) for item in items):
        keyed = [item for item in items if isinstance(item, Mapping) and set(item) == {"key", "value"}]
        pairs: dict[object, object] = {text_of(item["key"]): item["value"] for item in keyed}
    else:
        pairs = dict(zip(ascii_uppercase, items, strict=False))
    return pairs if len(pairs) == len(items) else None


def _from_lines(text: str) -> dict[object, object] | None:
    lines: dict[str, list[str]] = {}
    letter = ""
    for line in re.split(r"\r\n?|\n", text):
        match = _OPTION_LINE.fullmatch(line)
        if match and match[1] > letter:
            letter = match[1]
            lines[letter] = [match[2]]
        elif letter:
            lines[letter].append(line)
        elif line.strip():
            return None
    return {letter: "\n".join(parts) for letter, parts in lines.items()}


def read_answer(cell: object, options: Options) -> list[str] | None:
    """The letters in `ABC`, `a, c`, a list, or an option's own text. None where it names no letter."""
    text = ",".join(map(text_of, cell)) if isinstance(cell, list) else text_of(cell)
    parts = [part for part in _ANSWER_SEPARATORS.split(text) if part]
    if all(_ANSWER.fullmatch(part) or part in options for part in parts) and (parts or not text):
        return sorted(set("".join(parts).upper()))
    named = [letter for letter, option in options.items() if option == text]
    return named if len(named) == 1 else None


class Checker:
    """Counts the odd ones among a table's questions, keeping only a digest of each."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._seen: set[bytes] = set()

    def check(self, number: int, question: str, options: Options, answer: list[str] | None) -> None:
        if not question:
            self._job.odd("no question", number)
        elif self._seen_before(question, *sorted(options.values())):
            self._job.odd("duplicate", number)
        if len(options) < 2:
            self._job.odd("fewer than two options", number)
        if answer == []:
            self._job.odd("no answer", number)
        elif answer is None or not options.keys() >= set(answer):
            self._job.odd("answer is no option", number)

    def _seen_before(self, *texts: str) -> bool:
        digest = hashlib.blake2b("\0".join(texts).encode(errors="surrogatepass"), digest_size=16).digest()
        known = digest in self._seen
        self._seen.add(digest)
        return known
