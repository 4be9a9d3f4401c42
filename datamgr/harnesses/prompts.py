"""Questions in the form of lm-evaluation-harness's own medical tasks, so that scores compare."""

import re
from itertools import combinations

from datamgr.operations.benchmarks import Question

_CUE = r"(?i:answers?(?: is| are)?\s*:|answers? (?:is|are)|答案[是为]?[:：]?)\s*(?i:options? )?"
_BETWEEN = r"(?:\)? *(?:, *and|,|，|、|&|/|and) *| *)"
_NO_WORD_FOLLOWS = r"(?!(?:-| *(?!because))\w)"  # "A patient" and "B-cell" name no option


def labels(dataset: str, question: Question) -> dict[str, str]:
    """What the model is to say for each letter."""
    return question.options if dataset == "pubmedqa" else {letter: letter for letter in question.options}


def prompt(dataset: str, question: Question) -> str:
    if dataset == "pubmedqa":
        *passages, asked = question.text.split("\n\n")
        return "Abstract: {}\nQuestion: {}\nAnswer:".format("\n".join(passages), asked)
    lines = [f"Question: {question.text}"]
    if dataset == "medmcqa":
        lines.append("Choices:")
    lines += [f"{letter}. {text}" for letter, text in question.options.items()]
    if len(question.answer) > 1:
        lines.append("Several options are right. Give them all.")
    return "\n".join([*lines, "Answer:"])


def spelled(answer: list[str]) -> str:
    """Without its full stop, "A, B" could never be less likely than "A, B, C"."""
    return answer[0] if len(answer) == 1 else f"{', '.join(answer)}."


def candidates(options: list[str], several: bool) -> list[str]:
    """Every answer that could be given. One right letter of several is a wrong answer."""
    sizes = range(2, len(options) + 1) if several else [1]
    return [spelled(list(chosen)) for size in sizes for chosen in combinations(options, size)]


def read_reply(reply: str, options: list[str]) -> set[str]:
    """The options after the last "Answer:" or "answer is", or else those that open the reply."""
    by_spelling = {option.lower(): option for option in options}
    text = re.sub(r"[*_`$(\[\"]", "", reply).strip()
    if whole := by_spelling.get(text.lower().rstrip(".)")):
        return {whole}
    # In a sentence, a small letter is a word.
    one = "|".join(o if len(o) == 1 else f"(?i:{re.escape(o)})" for o in options)
    named = rf"((?>(?:{one})(?:{_BETWEEN}(?:{one})(?![a-z]))*)){_NO_WORD_FOLLOWS}"
    found = re.findall(_CUE + named, text) or re.findall(f"^{named}", text)
    return {by_spelling[label.lower()] for label in re.findall(one, found[-1])} if found else set()
