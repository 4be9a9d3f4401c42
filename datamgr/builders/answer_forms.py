"""Whether an answer is a label or an option's text. Beside the blood groups O, A, B and AB, `A` is either."""

from collections import Counter
from collections.abc import Iterable

from datamgr.builders.cells import text_of
from datamgr.builders.questions import ANSWER_SEPARATORS, Options, parse_cell


class AnswerForms:
    """Learns how a bank answers, from those of its answers that can be read only one way."""

    def __init__(self, sample: Iterable[tuple[object, Options, list[str] | None]]) -> None:
        self._texts = 0
        self._labels = Counter[bool]()  # by whether they name several options
        for cell, options, answer in sample:
            named = _named_by_text(cell, options)
            is_label = bool(answer) and options.keys() >= set(answer or ())  # not `ECG`, among four options
            is_own_letter = named == [_fold(options[letter]) for letter in named]  # option B reads "B"
            if is_label and not named:
                self._labels[len(answer or ()) > 1] += 1
            elif named and (not is_label or (named == answer and not is_own_letter)):
                self._texts += 1

    def resolve(self, cell: object, options: Options, answer: list[str]) -> tuple[list[str], bool]:
        """The likelier of `answer` and the reading as text, and whether the bank leaves that in doubt."""
        named = _named_by_text(cell, options)
        if named == answer:
            return answer, False
        if self._texts > self._labels.total():
            return named or answer, not named or bool(self._labels)
        is_usual = self._labels[True] if len(answer) > 1 else self._labels.total()
        return answer, bool(named) and bool(self._texts or not is_usual)


def _fold(text: str) -> str:
    return ANSWER_SEPARATORS.sub("", text).replace("。", "").upper()


def _named_by_text(cell: object, options: Options) -> list[str]:
    """The letters of the options whose text the cell is, or lists. Empty unless each names just one."""
    cell, letters = parse_cell(cell), set()
    for text in map(text_of, cell if isinstance(cell, list) else [cell]):
        named = [letter for letter, option in options.items() if option == text]
        if not named and (folded := _fold(text)):
            named = [letter for letter, option in options.items() if _fold(option) == folded]
        if len(named) != 1:
            return []
        letters.add(named[0])
    return sorted(letters)
