"""The result of a check as JUnit XML, which CI services show as a list of tests."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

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
            more = f" (and {len(lines) - 1:,} more)" if len(lines) > 1 else ""
            kind = _text(outcome.problems[0][0])
            ElementTree.SubElement(case, "failure", message=lines[0] + more, type=kind).text = "\n".join(
                lines
            )
        elif outcome.skipped:
            ElementTree.SubElement(case, "skipped", message=_text(outcome.skipped))
        if outcome.warnings:
            ElementTree.SubElement(case, "system-out").text = _text("\n".join(outcome.warnings))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda character: ascii(character[0])[1:-1], text)
