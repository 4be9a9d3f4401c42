"""The tables that the cases become. The same cases give the same bytes on any machine."""

import csv
import io
import json
from collections.abc import Sequence

from datamgr.jama.cases import FIELDS, OPTION_FIELDS, Case, authors_fields
from datamgr.jama.links import Article

Cases = Sequence[tuple[Article, Case]]
# JSON allows these bare, but `str.splitlines` would cut a record at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def case_line(article: Article, case: Case) -> bytes:
    row = {
        "id": article.id,
        **authors_fields(article, case, between="\n\n"),
        "journal": article.journal,
        "has_image": case.has_image,
    }
    return (json.dumps(row, ensure_ascii=False).translate(_LINE_BREAKS) + "\n").encode()


def case_in(line: bytes) -> Case:
    """Undoes `case_line` for a case read from a page, whose paragraphs hold no line break."""
    row = json.loads(line)
    *history, question = row["question"].split("\n\n")
    options = tuple(row[name] for name in OPTION_FIELDS)
    explanation = tuple(filter(None, row["explanation"].split("\n\n")))
    return Case(
        tuple(history), question, options, row["diagnosis"], explanation, row["field"], row["has_image"]
    )


def cases_jsonl(cases: Cases) -> bytes:
    return b"".join(case_line(article, case) for article, case in cases)


def raw_csv(cases: Cases) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, FIELDS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(authors_fields(article, case) for article, case in cases)
    return text.getvalue().encode()


def raw_json(cases: Cases) -> bytes:
    """Here `id` counts the rows kept, as the authors' does, so it leaves the list's at a missing case."""
    rows = [{"id": n, **authors_fields(article, case)} for n, (article, case) in enumerate(cases)]
    return json.dumps(rows, indent=4).encode()
