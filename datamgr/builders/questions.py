"""Lettered options and answers, in the forms that question banks give them, and what is odd about them."""

import ast
import hashlib
import json
import re
import warnings
from collections.abc import Mapping
from string import ascii_uppercase

from datamgr.builders.interface import BuildContext, find_column, text_of

Options = dict[str, str]

# Up to J only, or a line that goes on with "X ray" or "T cells" would start an option.
_OPTION_LINE = re.compile(r"\s*\(?([A-J])(?:[.):、．：）]\s*|\s+|$)(.*)")
ANSWER_SEPARATORS = re.compile(r"[\s,;/|.()、，；]")
_ANSWER = re.compile(r"[A-J]+|[a-j]")
_NUMBER = re.compile(r"(?:op|option|choice)?[ _]?([0-9]{1,2})(?:\.0)?", re.IGNORECASE)
_WITHHELD = "-1"  # as the Hub's test splits have it
_LONGEST_LITERAL = 100_000
_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""")
_LABEL_FIELDS = ("letter", "label", "key", "id", "aid", "option")
_TEXT_FIELDS = ("text", "content", "value", "atext", "option", "choice", "answer")


def parse_cell(cell: object) -> object:
    """The mapping or list that a cell spells in JSON or in Python, as CSV files hold them. Else the cell."""
    value = _parsed(cell)
    if isinstance(value, dict) and find_column({str(name): None for name in value}, *_TEXT_FIELDS):
        # The Hub stores a list of objects as an object of lists.
        lists = list(value.values())
        if all(isinstance(one, list) and len(one) == len(lists[0]) for one in lists):
            return [dict(zip(map(str, value), fields, strict=True)) for fields in zip(*lists, strict=True)]
    return value


def _parsed(cell: object) -> object:
    if not isinstance(cell, str) or not cell.lstrip().startswith(("{", "[")) or len(cell) > _LONGEST_LITERAL:
        return cell
    for parse in (json.loads, _literal):
        try:
            with warnings.catch_warnings(action="ignore"):  # one about an escape would quote the text
                value = parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, dict | list) else cell
    return cell


def _literal(text: str) -> object:
    """numpy puts no commas between an array's strings, and Python would join them into one."""
    return ast.literal_eval(_STRING.sub(lambda found: f"{found[1]}," if found[2] else found[1], text))


def passage(cell: object) -> str:
    """Text, from a list of passages too, or from objects that each hold one."""
    if isinstance(cell, list):
        return "\n\n".join(filter(None, map(passage, cell)))
    if isinstance(cell, dict) and (field := find_column(cell, *_TEXT_FIELDS, "contexts")):
        return passage(cell[field])
    return text_of(cell)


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
    if not any(isinstance(item, dict) for item in items):
        pairs: dict[object, object] = dict(zip(ascii_uppercase, items, strict=False))
    else:
        pairs = {}
        for position, item in enumerate(items):
            if isinstance(item, dict) and (text := find_column(item, *_TEXT_FIELDS)):
                label = find_column({name: None for name in item if name != text}, *_LABEL_FIELDS)
                letter = text_of(item[label]) if label else ascii_uppercase[position : position + 1]
                pairs[letter] = item[text]
    return pairs if len(pairs) == len(items) else None


def are_objects(options: object) -> bool:
    """A list of objects, other than the `key` and `value` that Parquet makes of a mapping."""
    items = options if isinstance(options, list) else []
    return any(isinstance(item, dict) and set(item) != {"key", "value"} for item in items)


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


def _answer_text(cell: object) -> str:
    return ",".join(map(text_of, cell)) if isinstance(cell, list) else text_of(cell)


def read_answer(cell: object, options: Options) -> list[str] | None:
    """The letters in `ABC`, `a, c`, a list, or an option's own text. None where it names no letter."""
    text = _answer_text(cell)
    parts = [part for part in ANSWER_SEPARATORS.split(text) if part]
    if all(_ANSWER.fullmatch(part) or part in options for part in parts) and (parts or not text):
        return sorted(set("".join(parts).upper()))
    named = [letter for letter, option in options.items() if option == text]
    return named if len(named) == 1 else None


def read_lettered(cell: object, options: Options, first: int | None) -> tuple[Options, list[str] | None]:
    """The options under letters, whatever their own labels, and the answer in those letters.

    A number counts from `first`. Without that, it is taken only where the options carry numbers themselves.
    """
    numbers = {label: int(match[1]) for label in options if (match := _NUMBER.fullmatch(label))}
    if len(numbers) > 1 and max(numbers.values()) < len(ascii_uppercase):
        lowest = min(*numbers.values(), 1)
        first = lowest if first is None else first
        # A key among numbered ones, such as "correct answer", is no option.
        letters = {label: ascii_uppercase[number - lowest] for label, number in numbers.items()}
    elif set(options) <= set(ascii_uppercase):
        letters = {label: label for label in options}
    else:
        letters = dict(zip(options, ascii_uppercase, strict=False))
    lettered = dict(sorted((letter, options[label]) for label, letter in letters.items()))

    def letter_of(part: str) -> str | None:
        if first is not None and (match := _NUMBER.fullmatch(part)):
            return dict(enumerate(ascii_uppercase, first)).get(int(match[1]))
        return letters.get(part.upper())

    cell = parse_cell(cell)
    text = _answer_text(cell)
    parts = [] if text == _WITHHELD else [part.strip() for part in re.split("[,;]", text) if part.strip()]
    found = [letter for letter in map(letter_of, parts) if letter]
    if len(found) == len(parts):
        return lettered, sorted(set(found))
    # A number that is out of range must not be taken for an option whose text is that number.
    counted = first is not None and _NUMBER.fullmatch(text)
    return lettered, None if counted else read_answer(cell, lettered)


def read_choice(cell: object, options: Options) -> list[str] | None:
    """Where every question has the same options, and the answer is the text of one."""
    text = passage(cell).casefold()
    named = [letter for letter, option in options.items() if option.casefold() == text]
    return named or read_answer(cell, options)


def without_options(question: str, options: Options) -> str:
    """Only where the question ends with exactly these options, in their order."""
    each = (rf"\(?{re.escape(letter)}[.):]\s*{re.escape(text)}\s*" for letter, text in options.items())
    heading = r"(?i:(?:answer )?(?:choices|options):\s*)?"
    return re.sub(rf"{heading}{''.join(each)}\Z", "", question).rstrip() if options else question


class QuestionChecker:
    """Flags the questions that are incomplete or repeated, keeping only a digest of each."""

    def __init__(self, context: BuildContext) -> None:
        self._job = context
        self._seen: set[bytes] = set()

    def check(self, number: int, question: str, options: Options, answer: list[str] | None) -> None:
        if not question:
            self._job.flag("no question", number)
        elif self._seen_before(question, *sorted(options.values())):
            self._job.flag("duplicate", number)
        if len(options) < 2:
            self._job.flag("fewer than two options", number)
        if answer == []:
            self._job.flag("no answer", number)
        elif answer is None or not options.keys() >= set(answer):
            self._job.flag("answer is no option", number)

    def _seen_before(self, *texts: str) -> bool:
        digest = hashlib.blake2b("\0".join(texts).encode(errors="surrogatepass"), digest_size=16).digest()
        known = digest in self._seen
        self._seen.add(digest)
        return known
