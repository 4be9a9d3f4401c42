"""Writing the tables of the cases that are held, and saying what is missing from them."""

import hashlib
from collections import defaultdict

from datamgr.catalog.jama import CASES, CASES_FILE
from datamgr.catalog.tables import Layout
from datamgr.operations.fetch.build import build_tables
from datamgr.operations.fetch.jama.shelf import Shelf
from datamgr.sources.jama import tables
from datamgr.sources.jama.cases import PARSER_VERSION
from datamgr.store.holdings import BuildRecord, TableRecord
from datamgr.workspace.findings import Finding
from datamgr.workspace.jama.summary import ids, summarise

_TABLES = (
    (CASES, CASES_FILE, Layout(format="jsonl"), tables.cases_jsonl),
    ("jama_raw.csv", "built/jama_raw.csv", Layout(format="csv", delimiter=","), tables.raw_csv),
    ("jama_raw.json", "built/jama_raw.json", Layout(format="json-array"), tables.raw_json),
)


def finish(shelf: Shelf) -> None:
    """However a run ends, the tables hold every case that it has."""
    intake = shelf.intake
    shelf.flush()
    if shelf.cases:
        _write_tables(shelf)
        if not intake.progress.cancelled.is_set():
            build_tables(intake)
    else:
        for path in [path for path, file in intake.records.items() if file.role == "built"]:
            shelf.discard(path)
    _report(shelf)


def _write_tables(shelf: Shelf) -> None:
    intake = shelf.intake
    store, ref = intake.workspace.store, intake.dataset.ref
    cases = [
        (article, shelf.cases[article.number]) for article in shelf.articles if article.number in shelf.cases
    ]
    pages = hashlib.sha256()
    for article, _ in cases:
        record = shelf.records[article.number]
        pages.update(intake.records[str(record.kept)].sha256.encode())
    for name, path, layout, render in _TABLES:
        data, file = render(cases), intake.records.get(path)
        if file is None or path in intake.damaged or file.sha256 != hashlib.sha256(data).hexdigest():
            file = shelf.put_file(path, data)
            intake.built.append(name)
        build = BuildRecord(
            builder="journal",
            version=PARSER_VERSION,
            settings={"reader": shelf.reader},
            inputs={"links": shelf.links_sha256, "pages": pages.hexdigest()},
        )
        table = TableRecord(
            name=name, file=path, file_sha256=file.sha256, layout=layout, rows=len(cases), build=build
        )
        if name in intake.built or table != store.tables.get(ref, name):
            intake.record(file, [table])
    intake.flush()


def _report(shelf: Shelf) -> None:
    intake = shelf.intake
    summary = summarise(intake.workspace, intake.dataset)
    assert summary is not None
    missing, flagged = defaultdict(list), defaultdict(list)
    for problem in summary.problems:
        for flag in problem.flags:
            flagged[flag].append(problem.id)
        if problem.state not in ("ok", "withdrawn", "not fetched"):
            missing[problem.state, problem.detail].append(problem.id)
    intake.warnings += [f"flagged, {flag}: {ids(cases)}." for flag, cases in flagged.items()]
    if shelf.uncompared and not intake.options.saved:
        intake.warnings.append(f"gave no case this time, so could not be compared: {ids(shelf.uncompared)}.")
    for (state, detail), cases in missing.items():
        message = f"{state} ({detail}): {ids(cases)}."
        intake.findings.append(Finding.about(intake.dataset, state.replace(" ", "-"), message))
    if not summary.complete:
        intake.findings.append(
            Finding.about(intake.dataset, "incomplete", f"is incomplete: {summary.extent}.")
        )
    intake.log_detail |= {"cases": summary.states}
