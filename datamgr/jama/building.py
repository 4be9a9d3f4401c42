"""Writing the tables of the cases that are held, and saying what is missing from them."""

import hashlib
from collections import defaultdict

from datamgr.catalog.jama import CASES, CASES_FILE
from datamgr.catalog.tables import Layout
from datamgr.fetching.build import build_tables
from datamgr.jama import tables
from datamgr.jama.articles import Shelf
from datamgr.jama.cases import PARSER_VERSION
from datamgr.jama.summary import ids, summarise
from datamgr.sources.interface import RemoteFile
from datamgr.store.holdings import READER, BuildRecord, TableRecord

_TABLES = (
    (CASES, CASES_FILE, Layout(format="jsonl"), tables.cases_jsonl),
    ("jama_raw.csv", "built/jama_raw.csv", Layout(format="csv", delimiter=","), tables.raw_csv),
    ("jama_raw.json", "built/jama_raw.json", Layout(format="json-array"), tables.raw_json),
)


def finish(shelf: Shelf) -> None:
    """However a run ends, the tables hold every case that it has."""
    request, recorder = shelf.request, shelf.recorder
    shelf.flush()
    if shelf.cases:
        _write_tables(shelf)
        if not request.progress.cancelled.is_set():
            build_tables(request, recorder)
    else:
        for path in [path for path, file in recorder.records.items() if file.role == "built"]:
            recorder.discard(path)
    _report(shelf)


def _write_tables(shelf: Shelf) -> None:
    recorder = shelf.recorder
    cases = [
        (article, shelf.cases[article.number]) for article in shelf.articles if article.number in shelf.cases
    ]
    pages = hashlib.sha256()
    for article, _ in cases:
        record = shelf.records[article.number]
        pages.update(recorder.records[str(record.kept)].sha256.encode())
    build = BuildRecord(
        builder="journal",
        version=PARSER_VERSION,
        settings={"reader": shelf.reader},
        inputs={"links": shelf.links_sha256, "pages": pages.hexdigest()},
    )
    for name, path, layout, render in _TABLES:
        data, file = render(cases), recorder.records.get(path)
        sha256 = hashlib.sha256(data).hexdigest()
        table = TableRecord(name, path, sha256, layout, len(cases), build=build, reader=READER)
        if file is None or path in recorder.damaged or file.sha256 != sha256:
            shelf.offer(RemoteFile(path, "", role="built"), data, None, table)
        else:
            recorder.set_tables([path], [table])


def _report(shelf: Shelf) -> None:
    request = shelf.request
    summary = summarise(request.workspace, request.dataset)
    assert summary is not None
    missing, flagged = defaultdict(list), defaultdict(list)
    for problem in summary.problems:
        for flag in problem.flags:
            flagged[flag].append(problem.id)
        if problem.state not in ("ok", "withdrawn", "not fetched"):
            missing[problem.state, problem.detail].append(problem.id)
    request.notes.warnings += [f"flagged, {flag}: {ids(cases)}." for flag, cases in flagged.items()]
    if shelf.uncompared and not request.options.saved:
        request.notes.warn(f"gave no case this time, so could not be compared: {ids(shelf.uncompared)}.")
    for (state, detail), cases in missing.items():
        message = f"{state} ({detail}): {ids(cases)}."
        request.notes.find(state.replace(" ", "-"), message)
    if not summary.complete:
        request.notes.find("incomplete", f"is incomplete: {summary.extent}.")
    request.notes.event.cases = summary.states
