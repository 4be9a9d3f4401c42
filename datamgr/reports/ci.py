"""The result of a check for a CI service: as JUnit XML, or as GitHub Actions annotations."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from datamgr.words import and_more, first_lines, visible

_MOST_LINES = 20
_IN_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ord(":"): "%3A", ord(","): "%2C"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Outcome(NamedTuple):
    """What became of one dataset."""

    name: str
    problems: Sequence[tuple[str, str]] = ()  # each a kind and a sentence
    skipped: str | None = None  # why it was not checked, where that is no failure
    warnings: Sequence[str] = ()


def junit_xml(suite_name: str, outcomes: Sequence[Outcome]) -> bytes:
    counts = {
        "name": suite_name,
        "tests": str(len(outcomes)),
        "failures": str(sum(bool(outcome.problems) for outcome in outcomes)),
        "errors": "0",
        "skipped": str(sum(bool(outcome.skipped) and not outcome.problems for outcome in outcomes)),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts)
    for outcome in outcomes:
        case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=_text(outcome.name))
        if outcome.problems:
            lines = [_text(f"{kind}: {sentence}") for kind, sentence in outcome.problems]
            message = " ".join([lines[0], *(f"({more})" for more in and_more(len(lines) - 1))])
            failure = ElementTree.SubElement(
                case, "failure", message=message, type=_text(outcome.problems[0][0])
            )
            failure.text = "\n".join(lines)
        elif outcome.skipped:
            ElementTree.SubElement(case, "skipped", message=_text(outcome.skipped))
        if outcome.warnings:
            ElementTree.SubElement(case, "system-out").text = _text("\n".join(outcome.warnings))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda character: ascii(character[0])[1:-1], text)


def annotations(outcomes: Sequence[Outcome], file: str | None = None) -> Iterator[str]:
    """One error and one warning at most for a dataset, since the runner shows only the first few."""
    for outcome in outcomes:
        if outcome.problems:
            lines = [f"{kind}: {sentence}" for kind, sentence in outcome.problems]
            yield _command("error", outcome.name, lines, file)
        warnings = [*filter(None, [outcome.skipped]), *outcome.warnings]
        if warnings:
            yield _command("warning", outcome.name, warnings, file)


def _command(level: str, title: str, lines: list[str], file: str | None) -> str:
    message = visible("\n".join(first_lines(lines, _MOST_LINES))).translate(_IN_MESSAGE)
    given = {"file": file, "title": f"datamgr {title}"}
    properties = ",".join(f"{key}={visible(v).translate(_IN_PROPERTY)}" for key, v in given.items() if v)
    return f"::{level} {properties}::{message}"
