"""ArchEHR-QA, one record a case: the XML, joined with the key and the mapping where the split has them."""

from collections.abc import Iterator

from datamgr.builders.interface import BuildContext, Builder, Row, find_column, input_rows, text_of
from datamgr.builders.join import joined

# Every record has these, so that a split with no key reads like one that has it.
_FIELDS = (
    "case_id",
    "patient_narrative",
    "patient_question",
    "clinician_question",
    "note_excerpt",
    "note_excerpt_sentences",
    "answers",
    "document_id",
    "document_source",
)
_SPANS = {"patient_question": "phrase", "note_excerpt_sentences": "sentence"}


def _spans(element: object, child: str) -> list[Row]:
    """Always a list, though the XML reader gives a lone child as itself, and bare text as text."""
    found = element.get(child, element) if isinstance(element, dict) else element
    if not found:
        return []
    spans = []
    for item in found if isinstance(found, list) else [found]:
        span = dict(item) if isinstance(item, dict) else {"text": item}
        span.setdefault("text", "")
        if (start := text_of(span.get("start_char_index"))).isdecimal() and len(start) < 16:
            span["start_char_index"] = int(start)
        spans.append(span)
    return spans


def _cases(context: BuildContext) -> Iterator[Row]:
    ids: set[str] = set()
    for number, case in enumerate(input_rows(context, "cases", "id"), 1):
        case_id = text_of(case.pop(find_column(case, "id") or "id", None))
        if case_id in ids:
            context.flag("repeated id", number)
        ids.add(case_id)
        spans = {field: _spans(case.get(field), child) for field, child in _SPANS.items()}
        yield {**case, **spans, "case_id": case_id}


def _rows(context: BuildContext) -> Iterator[Row]:
    context.trims_xml = True  # of its indentation
    cases = _cases(context)
    for name in BUILDER.takes:
        if name in context.inputs:
            cases = joined(context, cases, name, "case_id")
    for number, case in enumerate(cases, 1):
        record = dict.fromkeys(_FIELDS) | case
        if not record["clinician_question"]:
            context.flag("no question", number)
        if not record["note_excerpt"]:
            context.flag("no note excerpt", number)
        if not _ids(record["answers"], "sentence_id") <= _ids(record["note_excerpt_sentences"], "id"):
            context.flag("answer names no sentence", number)
        yield record


def _ids(items: object, field: str) -> set[str]:
    listed = items if isinstance(items, list) else []
    return {text_of(item.get(field)) for item in listed if isinstance(item, dict)}


BUILDER = Builder("archehr-qa", version=1, needs=("cases",), takes=("key", "mapping"), rows=_rows)
