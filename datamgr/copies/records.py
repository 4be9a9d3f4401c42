"""Tell a small table or array of many records from settings, metrics and logs."""

import json
import re
from collections import Counter
from contextlib import suppress

_MANY = 20
# What measures a model, or marks a log. Not as the end of another name: blood loss is a patient's.
_METRIC = re.compile(
    r"(?i)(?<![a-z_])(?<![a-z] )((train|eval|val|valid|test|global|best|mean)?_)?"
    r"(step|epochs?|iter(ation)?|loss(es)?|lr|acc(uracy)?|au(ro|pr)?c|f1|precision|recall|[ft]pr|exact_match"
    r"|(?-i:INFO|DEBUG|WARN(ING)?))(?![a-z])"
)
# As a key. A few rows that have one are patients', whatever metric stands beside it.
_OF_A_PATIENT = re.compile(
    r"(?i)[\"'](\w+_)?(age|sex|gender|died|death|dod|mortality|mrn|(patient|subject|hadm|stay)_?id)"
    r"[\"']: ?[^\s{]"
)
_FEW = 5
_NUMBER = re.compile(r"(?<![\w.:/-])-?\d+(\.\d*)?(e[-+]?\d+)?(?![\w.:/-])|(?<=\":)-?\d")
_WORD = re.compile(r"\b[A-Za-z_]\w+")
_DELIMITER = re.compile(r"[,;]\S|[\t|]")
_NESTED_YAML = re.compile(r' +(- |"\w+":)')


def has_records(text: str) -> bool:
    if max(Counter(_OF_A_PATIENT.findall(text)).values(), default=0) >= _FEW:
        return True
    with suppress(ValueError, RecursionError):
        return _in_json("", json.loads(text))
    rows, under_metrics = 0, False
    for line in text.splitlines():
        numbers, words = len(_NUMBER.findall(line)), len(_WORD.findall(line))
        if words and not numbers:  # it may be a header
            under_metrics = bool(_METRIC.search(line))
        if (under_metrics and numbers < _MANY) or _METRIC.search(line) or _NESTED_YAML.match(line):
            continue
        if numbers >= (max(words, 2) if words else 1):  # a word and a number are a setting
            rows += numbers if numbers >= _MANY else 1
        elif len(_DELIMITER.findall(line)) > 1 or line.startswith(('{"', "{'")):
            rows += 1
    return rows >= _MANY


def _is_row(value: object) -> bool:
    return isinstance(value, list | dict) and len(value) > 1


def _in_json(name: str, value: object) -> bool:
    if not isinstance(value, list | dict):
        return False
    members = list(value.items()) if isinstance(value, dict) else [(name, one) for one in value]
    # Settings are many too, but each has a name of its own. Labels and columns are lists of words.
    alike = [(key, one) for key, one in members if key == name or key[-1:].isdigit() or _is_row(one)]
    records = [json.dumps([name, key, one]) for key, one in alike if not isinstance(one, str)]
    if sum(not _METRIC.search(record) for record in records) >= _MANY:
        return True
    return any(_in_json(key, one) for key, one in members)
